"""The errors that a node's GPUs have left in the kernel log."""

from dataclasses import dataclass, replace

from railcheck.judge.checking import NotChecked
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.evidence import unreadable
from railcheck.judge.facts.gpu import Gpu
from railcheck.judge.facts.host import Host
from railcheck.judge.facts.nvidia import Nvidia
from railcheck.judge.subject import Subject
from railcheck.tools import xids
from railcheck.tools.kernel_log import Xid

_SPREADING = frozenset({xids.RECOVERY_ACTION, *xids.NVLINK})
"""What the other GPUs log when one is lost."""


@dataclass(frozen=True)
class RecentXids:
    """The hardware errors within `expect.xid_window_hours`."""

    events: list[Xid]
    _node: Host
    _gpus: dict[str, Gpu]

    @classmethod
    def of(cls, node: Host, nvidia: Nvidia) -> "RecentXids":
        gpus, since = {gpu.pci: gpu for gpu in nvidia.answering}, window_start(node)
        events = [xid for xid in node.kernel_log.hardware_xids() if xid.at >= since]
        if not if_known(lambda: nvidia.gpus):
            events = [xid for xid in events if xid.pci in gpus and xid.code not in _SPREADING]
        return cls(events, node, gpus)

    def __bool__(self) -> bool:
        return bool(self.events)

    def __str__(self) -> str:
        return f"{self._period} has {_describe(self.events, self._gpus)}"

    @property
    def only_in_log(self) -> "RecentXids":
        """Without those whose effect `nvidia-smi -q` shows too."""
        return replace(self, events=[xid for xid in self.events if not _shows_in_report(xid, self._gpus)])

    @property
    def cause(self) -> str:
        return cause_of(self.events)

    @property
    def gpu(self) -> Subject | None:
        """The one to blame, if there is one. One GPU's error can change the recovery action of them all."""
        errors = [xid for xid in self.events if xid.code != xids.RECOVERY_ACTION]
        return _only_gpu(errors or [xid for xid in self.events if xid.pci], self._gpus)

    def require_whole_log(self) -> None:
        """Not checked unless the log covers the window, and every Xid in it is known."""
        log, since = self._node.kernel_log, window_start(self._node)
        require_known([xid for xid in log.unknown_xids() if xid.at >= since], self._gpus, self._period)
        if not log.reaches_back_to(since):
            hours, advice = self._node.expect.xid_window_hours, "shorten `expect.xid_window_hours` or reboot"
            raise unreadable(f"the kernel log no longer holds the last {hours:g} hours, so {advice}")

    @property
    def _period(self) -> str:
        return f"the kernel log of the last {self._node.expect.xid_window_hours:g} hours"


def window_start(node: Host) -> float:
    return node.uptime_s - node.expect.xid_window_hours * 3600


def require_known(unknown: list[Xid], gpus: dict[str, Gpu], period: str) -> None:
    """An Xid that we cannot judge is no pass, and no accusation either."""
    if unknown:
        message = f"{period} has {_describe(unknown, gpus)}, of which the meaning is not known"
        raise NotChecked(message, cause="xid-unknown", at=_only_gpu(unknown, gpus))


def cause_of(events: list[Xid]) -> str:
    return "gpu-off-bus" if any(xid.code == xids.OFF_BUS for xid in events) else "gpu-xid"


def _shows_in_report(xid: Xid, gpus: dict[str, Gpu]) -> bool:
    """Then the check that reads the report says more."""
    suspects = [gpu.health for gpu in gpus.values() if xid.pci in (gpu.pci, "")]
    if xid.code == xids.RECOVERY_ACTION:
        return any(health.fault("reset") or health.fault("rows") for health in suspects)
    return xid.code in xids.MEMORY and any(health.fault("rows") or health.fault("ecc") for health in suspects)


def _only_gpu(events: list[Xid], gpus: dict[str, Gpu]) -> Subject | None:
    devices = {xid.pci for xid in events}
    return next((gpu.subject for gpu in gpus.values() if devices == {gpu.pci}), None)


def _describe(events: list[Xid], gpus: dict[str, Gpu]) -> str:
    def describe(xid: Xid) -> str:
        what = xid.title if xid.code == xids.RECOVERY_ACTION else xid.name
        where = f"GPU {gpus[xid.pci].index}" if xid.pci in gpus else xid.pci
        return f"{what} on {where}" if where else what

    return ", ".join(dict.fromkeys(map(describe, events)))
