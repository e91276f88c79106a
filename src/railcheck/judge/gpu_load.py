"""How a node's GPUs fared under load: what they logged, and what nvidia-smi's samples show."""

from collections.abc import Iterable

from railcheck.judge.checking import Failure, NotChecked, expect_at_least
from railcheck.judge.facts import Node
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.evidence import unreadable
from railcheck.judge.facts.gpu_errors import cause_of, require_known
from railcheck.judge.subject import Subject
from railcheck.tools import nvidia_smi_text, xids
from railcheck.tools.kernel_log import Xid
from railcheck.tools.nvidia_smi import Sample

_CAUSE_BY_ERROR = {nvidia_smi_text.NEEDS_RESET: "gpu-needs-reset", nvidia_smi_text.LOST: "gpu-off-bus"}


def new_xids(before: Node, after: Node) -> list[Xid]:
    old = set(before.kernel_log.hardware_xids())
    # A driver that required a reset before the run says so again at every call, our own included.
    repeats = {xid.meaning for xid in old if not xid.pci}
    logged = after.kernel_log.hardware_xids()
    new = [xid for xid in logged if xid not in old and (xid.pci or xid.meaning not in repeats)]
    if not new and not after.kernel_log.reaches_back_to(before.uptime_s):  # A storm of Xids may wrap it.
        raise unreadable("the kernel log wrapped during the run")
    return new


def expect_no_new_xids(before: Node, after: Node) -> None:
    __tracebackhide__ = True
    gpus = {gpu.pci: gpu for gpu in if_known(lambda: before.nvidia.answering) or ()}
    # A change of recovery action follows from another error, and may be logged for every GPU.
    for xid in sorted(new_xids(before, after), key=lambda xid: xid.code == xids.RECOVERY_ACTION):
        at = gpus[xid.pci].subject if xid.pci in gpus else Subject(before.name)
        raise Failure(f"{xid.name} under load: {xid.line}", cause=cause_of([xid]), at=at)
    old = set(before.kernel_log.unknown_xids())
    require_known(
        [xid for xid in after.kernel_log.unknown_xids() if xid not in old], gpus, "the log of the run"
    )


def expect_full_speed(node: Node, indices: Iterable[int], samples: list[Sample]) -> None:
    """One GPU's missing samples do not keep the others from being judged."""
    __tracebackhide__ = True
    refusals = []
    for index in indices:
        try:
            at, own = Subject(node.name, gpu=index), [each for each in samples if each.index == index]
            _expect_full_clocks(at, own)
            if not node.is_grace:
                _expect_full_link(at, own)
        except NotChecked as refusal:
            refusals.append(refusal)
    if refusals:
        raise refusals[0]


def _expect_full_clocks(at: Subject, own: list[Sample]) -> None:
    __tracebackhide__ = True
    for sample in own:
        if cause := _CAUSE_BY_ERROR.get(sample.error or ""):
            raise Failure(f"GPU {at.gpu}: nvidia-smi prints {sample.error!r} under load", cause=cause, at=at)
    if reasons := next((sample.slowdowns for sample in own if sample.slowdowns), None):
        message = f"GPU {at.gpu} throttles under load: {', '.join(reasons)}"
        raise Failure(message, cause="gpu-thermal-throttle", at=at)
    if error := next((sample.error for sample in own if sample.error), None):
        raise unreadable(f"nvidia-smi printed {error!r} for GPU {at.gpu} under load")
    if not own or any(sample.slowdowns is None for sample in own):
        raise unreadable(f"nvidia-smi gave no clock reasons for GPU {at.gpu} under load")


def _expect_full_link(at: Subject, own: list[Sample]) -> None:
    """Idle GPUs slow their links down, so the best sample counts."""
    __tracebackhide__ = True
    for what, seen, most in (
        ("generation", [sample.generation for sample in own], own[0].max_generation),
        ("width", [sample.width for sample in own], own[0].max_width),
    ):
        best = max(filter(None, seen), default=None) if most else None
        what = f"GPU {at.gpu}'s PCIe {what} under load"
        expect_at_least(what, best, most or 0, cause="gpu-pcie-downtrain", at=at)
