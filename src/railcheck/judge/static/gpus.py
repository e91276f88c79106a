"""The health and settings of a node's GPUs at rest, as `nvidia-smi -q` gives them."""

import re

from railcheck.judge.checking import NotApplicable, NotChecked, expect_that, note
from railcheck.judge.facts import Gpu, Node
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.evidence import unreadable
from railcheck.judge.static.blame import expect_no_gpu, unless_explained_by
from railcheck.judge.static.software import expect_fabric_manager
from railcheck.tools import nvidia_smi, xids
from railcheck.tools.nvidia_smi_health import Concern


def is_model(name: str, model: str) -> bool:
    """By whole words, since `H200` is in `GH200`."""
    words = set(re.split(r"[\s-]+", name.casefold()))
    return words.issuperset(re.split(r"[\s-]+", model.casefold().strip()))


def faults(node: Node, concern: Concern) -> dict[Gpu, str]:
    return {gpu: fault for gpu in node.nvidia.answering if (fault := gpu.health.fault(concern))}


def require_answers(node: Node, concern: Concern) -> None:
    """Comes after the GPUs that did answer have been judged."""
    node.nvidia.require_gpus()
    for gpu in node.gpus:
        if text := gpu.health.unread.get(concern):
            raise gpu.unanswered(f"nvidia-smi prints {text}")


def expect_sound(node: Node, concern: Concern, *, cause: str) -> None:
    __tracebackhide__ = True
    expect_no_gpu(faults(node, concern), cause=cause)
    require_answers(node, concern)


def expect_model(node: Node, model: str) -> None:
    __tracebackhide__ = True
    named = [gpu for gpu in node.nvidia.answering if "model" not in gpu.health.unread]
    odd = [gpu for gpu in named if not is_model(gpu.name, model)]
    expect_no_gpu({gpu: f"model is {gpu.name}, expected {model}" for gpu in odd}, cause="gpu-model-wrong")
    require_answers(node, "model")


def expect_no_reset_needed(node: Node) -> None:
    __tracebackhide__ = True
    node.nvidia.require_gpus()  # When one is lost, the others ask for a reboot.
    asking, rows = faults(node, "reset"), faults(node, "rows")
    # One GPU's error can make them all ask for a reboot.
    log = if_known(lambda: node.kernel_log.hardware_xids()) or ()
    logged = {xid.pci for xid in log if xid.code != xids.RECOVERY_ACTION}
    if any(gpu.pci in logged for gpu in asking):
        asking = {gpu: fault for gpu, fault in asking.items() if gpu.pci in logged or "Reboot" not in fault}
    expect_no_gpu({gpu: fault for gpu, fault in asking.items() if gpu not in rows}, cause="gpu-needs-reset")
    with unless_explained_by(expect_sound_rows, node):
        expect_no_gpu(asking, cause="gpu-needs-reset")
    erring = {
        gpu: f"nvidia-smi prints {error!r} in place of its values"
        for gpu in node.gpus
        if (error := gpu.health.error)
    }
    expect_no_gpu(erring, cause="gpu-needs-reset", suspected=True)
    require_answers(node, "reset")


def expect_sound_inforom(node: Node) -> None:
    __tracebackhide__ = True
    expect_sound(node, "inforom", cause="inforom-corrupt")
    if code := node.nvidia.exit_code:
        is_corrupt = nvidia_smi.failure(code, "") == "inforom-corrupt"
        expect_that(not is_corrupt, "nvidia-smi reports a corrupt InfoROM", cause="inforom-corrupt")
        refusal = unreadable(f"nvidia-smi printed its report, but exited with {code}")
        raise next(filter(None, (gpu.obstacle for gpu in node.gpus)), refusal)


def expect_usable_modes(node: Node) -> None:
    __tracebackhide__ = True
    expect_no_gpu(faults(node, "mig"), cause="mig-enabled")
    expect_sound(node, "compute", cause="compute-mode")
    require_answers(node, "mig")
    for gpu in node.gpus:
        for change in gpu.status.pending_modes:
            note(f"GPU {gpu.index}: the next reset turns {change}")
    if exclusive := [str(gpu.index) for gpu in node.gpus if gpu.status.exclusive]:
        note(f"GPU {', '.join(exclusive)}: compute mode is Exclusive_Process")


def expect_sound_rows(node: Node) -> None:
    __tracebackhide__ = True
    expect_sound(node, "rows", cause="hbm-row-remap")
    silent = [gpu for gpu in node.gpus if gpu.status.remap_pending is gpu.status.retirement_pending is None]
    if protected := [gpu for gpu in silent if gpu.status.ecc_enabled]:
        raise protected[0].unanswered("nvidia-smi does not report remapped rows")
    if silent:
        raise NotApplicable("the GPUs neither remap rows nor retire pages")


def expect_no_ecc_errors(node: Node) -> None:
    __tracebackhide__ = True
    errors, rows = faults(node, "ecc"), faults(node, "rows")
    # An uncorrectable error is what makes a row be remapped, and that check says more.
    expect_no_gpu({gpu: fault for gpu, fault in errors.items() if gpu not in rows}, cause="gpu-ecc-errors")
    with unless_explained_by(expect_sound_rows, node):
        expect_no_gpu(errors, cause="gpu-ecc-errors")
    require_answers(node, "ecc")
    if all(gpu.status.ecc_enabled is None for gpu in node.gpus):
        raise NotApplicable("the GPUs have no ECC")
    if off := [gpu for gpu in node.gpus if gpu.status.ecc_enabled is False]:
        message = f"GPU {', '.join(str(gpu.index) for gpu in off)}: ECC is off, so no errors are counted"
        raise NotChecked(message, cause="ecc-off", at=off[0].subject if len(off) == 1 else None)
    for gpu in node.gpus:
        if gpu.status.uncorrectable_ecc is None:
            raise gpu.unanswered("nvidia-smi counts no ECC errors")
        if count := gpu.status.lifetime_uncorrectable_ecc:
            note(f"GPU {gpu.index}: {count} uncorrectable ECC errors before the driver was last loaded")


def expect_no_slowdown(node: Node) -> None:
    __tracebackhide__ = True
    expect_sound(node, "slowdown", cause="gpu-thermal-throttle")
    for gpu in node.gpus:
        if gpu.status.slowdowns is None:
            raise gpu.unanswered("nvidia-smi does not say why the clocks are as they are")


def expect_fabric_joined(node: Node) -> None:
    __tracebackhide__ = True
    gpus = node.nvidia.answering
    if not any(gpu.status.fabric_state for gpu in gpus):
        require_answers(node, "fabric")
        raise NotApplicable("these GPUs report no fabric state")
    complaints = {gpu: complaint for gpu in gpus if (complaint := _fabric_complaint(gpu))}
    # A GPU that is in MIG mode or awaits a reset is out of the fabric for that reason.
    with unless_explained_by(expect_fabric_manager, node):
        unexplained = {gpu: complaint for gpu, complaint in complaints.items() if not gpu.obstacle}
        expect_no_gpu(unexplained, cause="fabric-state-bad")
    require_answers(node, "fabric")
    for gpu, complaint in complaints.items():
        raise gpu.unanswered(complaint)


def _fabric_complaint(gpu: Gpu) -> str | None:
    state, status = gpu.status.fabric_state, gpu.status.fabric_status
    if (state, status) == ("Completed", "Success") or (state is None and "fabric" in gpu.health.unread):
        return gpu.health.fault("fabric")
    return f"fabric state is {state or 'N/A'}, status {status or 'N/A'}"
