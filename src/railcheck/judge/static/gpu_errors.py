"""The errors that a node's GPUs have left in the kernel log."""

from railcheck.judge.checking import Failure, NotChecked
from railcheck.judge.facts import Gpu, Node
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.evidence import unreadable
from railcheck.judge.static.blame import unless_explained_by
from railcheck.judge.static.gpus import expect_no_ecc_errors, expect_no_reset_needed, expect_sound_rows
from railcheck.judge.subject import Subject
from railcheck.tools import xids
from railcheck.tools.kernel_log import Xid

_SPREADING = frozenset({xids.RECOVERY_ACTION, *xids.NVLINK})
"""What the other GPUs log when one is lost."""


def expect_no_hardware_xids(node: Node) -> None:
    __tracebackhide__ = True
    gpus, hours = {gpu.pci: gpu for gpu in node.nvidia.answering}, node.expect.xid_window_hours
    since, period = node.uptime_s - hours * 3600, f"the kernel log of the last {hours:g} hours"
    events = [xid for xid in node.kernel_log.hardware_xids() if xid.at >= since]
    if not if_known(lambda: node.gpus):
        events = [xid for xid in events if xid.pci in gpus and xid.code not in _SPREADING]
    if unexplained := [xid for xid in events if not _shows_in_report(xid, gpus)]:
        raise _failure(unexplained, gpus, period)
    node.nvidia.require_gpus()
    if events:
        with (
            unless_explained_by(expect_sound_rows, node),
            unless_explained_by(expect_no_ecc_errors, node),
            unless_explained_by(expect_no_reset_needed, node),
        ):
            raise _failure(events, gpus, period)
    require_known([xid for xid in node.kernel_log.unknown_xids() if xid.at >= since], gpus, period)
    if not node.kernel_log.reaches_back_to(since):
        advice = "shorten `expect.xid_window_hours` or reboot"
        raise unreadable(f"the kernel log no longer holds the last {hours:g} hours, so {advice}")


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


def _failure(events: list[Xid], gpus: dict[str, Gpu], period: str) -> Failure:
    # One GPU's error can change the recovery action of them all.
    errors = [xid for xid in events if xid.code != xids.RECOVERY_ACTION] or [x for x in events if x.pci]
    return Failure(
        f"{period} has {_describe(events, gpus)}", cause=cause_of(events), at=_only_gpu(errors, gpus)
    )


def _only_gpu(events: list[Xid], gpus: dict[str, Gpu]) -> Subject | None:
    devices = {xid.pci for xid in events}
    return next((gpu.subject for gpu in gpus.values() if devices == {gpu.pci}), None)


def _describe(events: list[Xid], gpus: dict[str, Gpu]) -> str:
    def describe(xid: Xid) -> str:
        what = xid.title if xid.code == xids.RECOVERY_ACTION else xid.name
        where = f"GPU {gpus[xid.pci].index}" if xid.pci in gpus else xid.pci
        return f"{what} on {where}" if where else what

    return ", ".join(dict.fromkeys(map(describe, events)))
