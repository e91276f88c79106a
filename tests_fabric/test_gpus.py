"""The GPUs at rest."""

from collections.abc import Callable, Hashable, Iterator

import pytest

from railcheck import (
    Failure,
    Fleet,
    Gpu,
    Measurement,
    Node,
    NotApplicable,
    NotChecked,
    dcgm,
    expect_equal,
    expect_no_gpu,
    expect_that,
    expect_usual,
    failing_on,
    failure_of,
    if_known,
    note,
    record_value,
    shipped_check,
    unless_explained_by,
    unreadable,
    where_tools_work,
)

pytestmark = pytest.mark.only("gpus")


def test_gpu_count(node: Node) -> None:
    """Every GPU is on the bus."""
    with failing_on("gpu-missing", "gpu-off-bus"):
        expect_equal("GPU count", len(node.gpus), node.expect.gpus, cause="gpu-missing")


@pytest.mark.only("gpu-model")
def test_gpu_model(node: Node) -> None:
    """Every GPU is the model that was ordered."""
    model = node.expect.gpu_model or ""
    odd = [
        gpu for gpu in node.nvidia.answering if "model" not in gpu.health.unread and not gpu.is_model(model)
    ]
    expect_no_gpu({gpu: f"model is {gpu.name}, expected {model}" for gpu in odd}, cause="gpu-model-wrong")
    node.nvidia.require_answers("model")


def test_gpu_recovery(node: Node) -> None:
    """No GPU asks for a reset or a reboot, or prints errors in place of its values."""
    node.nvidia.require_gpus()  # When one is lost, the others ask for a reboot.
    expect_none_beside_bad_rows(node, asking_for_reset(node), cause="gpu-needs-reset")
    erring = [gpu for gpu in node.gpus if gpu.health.error]
    complaints = {gpu: f"nvidia-smi prints {gpu.health.error!r} in place of its values" for gpu in erring}
    expect_no_gpu(complaints, cause="gpu-needs-reset", suspected=True)
    node.nvidia.require_answers("reset")


def test_gpu_modes(node: Node) -> None:
    """No GPU is in MIG mode, or in a compute mode that keeps programs out."""
    expect_no_gpu(node.nvidia.faults("mig"), cause="mig-enabled")
    expect_no_gpu(node.nvidia.faults("compute"), cause="compute-mode")
    node.nvidia.require_answers("compute")
    node.nvidia.require_answers("mig")
    for gpu in node.gpus:
        for change in gpu.status.pending_modes:
            note(f"GPU {gpu.index}: the next reset turns {change}")
    if exclusive := [str(gpu.index) for gpu in node.gpus if gpu.status.exclusive]:
        note(f"GPU {', '.join(exclusive)}: compute mode is Exclusive_Process")


def test_inforom(node: Node) -> None:
    """No GPU's InfoROM, which holds its record of memory errors, is corrupt."""
    expect_no_gpu(node.nvidia.faults("inforom"), cause="inforom-corrupt")
    node.nvidia.require_answers("inforom")
    if code := node.nvidia.exit_code:
        expect_that(
            not node.nvidia.exits_for_inforom, "nvidia-smi reports a corrupt InfoROM", cause="inforom-corrupt"
        )
        require_usual_state(node)
        raise unreadable(f"nvidia-smi printed its report, but exited with {code}")


def test_ecc(node: Node) -> None:
    """No GPU has had an uncorrectable memory error since the driver was loaded."""
    expect_none_beside_bad_rows(node, node.nvidia.faults("ecc"), cause="gpu-ecc-errors")
    node.nvidia.require_answers("ecc")
    require_ecc(node)
    for gpu in node.gpus:
        if gpu.status.uncorrectable_ecc is None:
            raise gpu.unanswered("nvidia-smi counts no ECC errors")
        if count := gpu.status.lifetime_uncorrectable_ecc:
            note(f"GPU {gpu.index}: {count} uncorrectable ECC errors before the driver was last loaded")


def test_row_remap(node: Node) -> None:
    """No GPU has memory whose repair failed, is impossible or awaits a reset."""
    expect_no_gpu(node.nvidia.faults("rows"), cause="hbm-row-remap")
    node.nvidia.require_answers("rows")
    silent = [gpu for gpu in node.gpus if gpu.status.remap_pending is gpu.status.retirement_pending is None]
    if protected := [gpu for gpu in silent if gpu.status.ecc_enabled]:
        raise protected[0].unanswered("nvidia-smi does not report remapped rows")
    if silent:
        raise NotApplicable("the GPUs neither remap rows nor retire pages")


def test_xid(node: Node) -> None:
    """Within `expect.xid_window_hours`, no GPU has logged a hardware error or fallen off the bus."""
    xids = node.recent_xids
    if unexplained := xids.only_in_log:
        raise Failure(str(unexplained), cause=unexplained.cause, at=unexplained.gpu)
    node.nvidia.require_gpus()
    with (
        unless_explained_by(test_row_remap, node),
        unless_explained_by(test_ecc, node),
        unless_explained_by(test_gpu_recovery, node),
    ):
        expect_that(not xids, str(xids), cause=xids.cause, at=xids.gpu)
    xids.require_whole_log()


def test_slowdown(node: Node) -> None:
    """No GPU is holding its clocks down, for heat or for power."""
    expect_no_gpu(node.nvidia.faults("slowdown"), cause="gpu-thermal-throttle")
    node.nvidia.require_answers("slowdown")
    for gpu in node.gpus:
        if gpu.status.slowdowns is None:
            raise gpu.unanswered("nvidia-smi does not say why the clocks are as they are")


def test_gpu_power_limit(node: Node) -> None:
    """Every GPU may draw `expect.power_limit_w`, or else its own default."""
    declared = node.expect.power_limit_w
    due = {gpu: declared or gpu.status.default_power_limit_w for gpu in node.nvidia.answering}
    capped = {
        gpu: f"its power limit is {gpu.status.power_limit_w:g} W, expected {watts:g} W"
        for gpu, watts in due.items()
        if gpu.is_capped_below(watts)
    }
    expect_no_gpu(capped, cause="gpu-power-capped")
    require_of_each(
        node, "power limit", lambda gpu: due[gpu] and gpu.status.power_limit_w, asked=bool(declared)
    )


def test_gpu_temperature(node: Node) -> None:
    """No GPU is above `limits.gpu_idle_temperature_c`, or on a node in use, above the limit under load."""
    is_in_use = if_known(lambda: node.gpu_processes)
    limit = node.limits.gpu_load_temperature_c if is_in_use else node.limits.gpu_idle_temperature_c
    if limit is None:
        raise NotApplicable("the limit is off")
    hot = {
        gpu: f"it is at {degrees:g} C, above the limit of {limit:g} C"
        for gpu in node.nvidia.answering
        if (degrees := gpu.status.temperature_c or 0) > limit
    }
    with unless_explained_by(test_slowdown, node):
        expect_no_gpu(hot, cause="gpu-too-hot", suspected=True)  # A job may only just have ended.
    require_of_each(node, "temperature", lambda gpu: gpu.status.temperature_c)


def test_corrected_ecc(node: Node) -> None:
    """No GPU's ECC has corrected more than `limits.gpu_corrected_ecc_total` errors under this driver."""
    if (limit := node.limits.gpu_corrected_ecc_total) is None:
        raise NotApplicable("limits.gpu_corrected_ecc_total is off")
    many = {
        gpu: f"{count} corrected ECC errors since the driver was loaded, above the limit of {limit}"
        for gpu in node.nvidia.answering
        if (count := gpu.status.corrected_ecc or 0) > limit
    }
    expect_no_gpu(many, cause="hbm-errors", suspected=True)  # Only their rise under load confirms it.
    if not any(gpu.status.ecc_enabled for gpu in node.gpus):
        require_usual_state(node)
        raise NotApplicable("ECC is not on")
    require_of_each(
        node, "corrected ECC errors", lambda gpu: gpu.status.corrected_ecc if gpu.status.ecc_enabled else 0
    )


@pytest.mark.only("nvlinks")
def test_nvlinks(node: Node) -> None:
    """Every GPU has as many active NVLinks as the profile says."""
    if not node.expect.nvswitch:  # A bridge's links go down with the GPU at their other end.
        require_usual_state(node)
    active, expected = node.nvidia.active_nvlinks, node.expect.nvlinks or 0
    record_value("active NVLinks", min(active.values()), expected, source="expect.nvlinks")
    short = [gpu for gpu in node.nvidia.answering if active.get(gpu.index, expected) < expected]
    with unless_explained_by(shipped_check("test_fabric_manager"), node):
        complaints = {gpu: f"{active[gpu.index]} NVLinks are active, expected {expected}" for gpu in short}
        expect_no_gpu(complaints, cause="nvlink-down")
    for gpu in node.gpus:
        if gpu.index not in active:
            raise node.nvidia.why_no_nvlink_count(gpu)


def test_nvlink_pattern(node: Node, fleet: Fleet) -> None:
    """The GPUs are linked to each other as on the other nodes of this model."""
    pairs = nvlinks_by_pair(node)
    if not pairs and len(node.gpus) == 1:
        raise NotApplicable("the node has one GPU")
    if known := known_nvlink_fault(node):
        raise NotChecked(str(known), cause=known.cause, at=known.at)
    for pair, links in pairs.items():
        what = f"the number of NVLinks between GPUs {pair[0]} and {pair[1]}"
        expect_usual(what, str(links), fleet.tally(sound_nvlinks)[kind_of(node), pair], cause="nvlink-down")
    require_usual_state(node)
    for gpu in node.gpus:
        if gpu.index not in node.nvidia.topology.gpus:
            raise gpu.unanswered("nvidia-smi's topology does not list it")


@pytest.mark.only("nvswitch")
def test_fabric_state(node: Node) -> None:
    """Every GPU has joined the NVSwitch fabric: state Completed, status Success, and full health."""
    if not any(gpu.status.fabric_state for gpu in node.nvidia.answering):
        node.nvidia.require_answers("fabric")
        raise NotApplicable("these GPUs report no fabric state")
    outside = {gpu: why for gpu in node.nvidia.answering if (why := why_outside_fabric(gpu))}
    # A GPU that is in MIG mode or awaits a reset is out of the fabric for that reason.
    with unless_explained_by(shipped_check("test_fabric_manager"), node):
        expect_no_gpu(
            {gpu: why for gpu, why in outside.items() if not gpu.obstacle}, cause="fabric-state-bad"
        )
    node.nvidia.require_answers("fabric")
    for gpu, why in outside.items():
        raise gpu.unanswered(why)


@pytest.mark.gpu
@pytest.mark.measures(dcgm.DIAGNOSTIC)
def test_dcgm(measurement: Measurement) -> None:
    """NVIDIA's own diagnostic passes, at the inventory's `dcgm_level`, and skips no test that matters."""
    measurement.expect_within_limits()


def expect_none_beside_bad_rows(node: Node, complaints: dict[Gpu, str], *, cause: str) -> None:
    """A remapped row comes of an ECC error and awaits a reset, and its own check says more."""
    bad_rows = node.nvidia.faults("rows")
    expect_no_gpu({gpu: text for gpu, text in complaints.items() if gpu not in bad_rows}, cause=cause)
    with unless_explained_by(test_row_remap, node):
        expect_no_gpu(complaints, cause=cause)


def asking_for_reset(node: Node) -> dict[Gpu, str]:
    """One GPU's error can make them all ask for a reboot, so the one in the kernel log is singled out."""
    asking = node.nvidia.faults("reset")
    logged = if_known(lambda: node.kernel_log.gpus_with_errors()) or ()
    if not any(gpu.pci in logged for gpu in asking):
        return asking
    return {gpu: text for gpu, text in asking.items() if gpu.pci in logged or "Reboot" not in text}


def require_usual_state(node: Node) -> None:
    for gpu in node.gpus:
        if gpu.obstacle:
            raise gpu.obstacle


def require_of_each(node: Node, what: str, read: Callable[[Gpu], object], *, asked: bool = False) -> None:
    with where_tools_work(asked=asked):
        for gpu in node.gpus:
            if read(gpu) is None:
                raise gpu.unanswered(f"nvidia-smi does not give its {what}")


def require_ecc(node: Node) -> None:
    if all(gpu.status.ecc_enabled is None for gpu in node.gpus):
        raise NotApplicable("the GPUs have no ECC")
    if off := [gpu for gpu in node.gpus if gpu.status.ecc_enabled is False]:
        message = f"GPU {', '.join(str(gpu.index) for gpu in off)}: ECC is off, so no errors are counted"
        raise NotChecked(message, cause="ecc-off", at=off[0].subject if len(off) == 1 else None)


def nvlinks_by_pair(node: Node) -> dict[tuple[int, int], int]:
    """Between the GPUs that are in their usual state."""
    usual = {gpu.index for gpu in node.nvidia.answering if not gpu.obstacle}
    return {pair: links for pair, links in node.nvidia.partial_topology.nvlinks.items() if usual >= set(pair)}


def kind_of(node: Node) -> Hashable:
    return node.product, node.expect.gpus, node.expect.gpu_model, node.expect.nvlinks


def known_nvlink_fault(node: Node) -> Failure | None:
    return failure_of(test_nvlinks, node) or failure_of(shipped_check("test_fabric_manager"), node)


def sound_nvlinks(node: Node) -> Iterator[tuple[Hashable, str]]:
    if not known_nvlink_fault(node):
        yield from (((kind_of(node), pair), str(links)) for pair, links in nvlinks_by_pair(node).items())


def why_outside_fabric(gpu: Gpu) -> str | None:
    state, status = gpu.status.fabric_state, gpu.status.fabric_status
    if (state, status) == ("Completed", "Success") or (state is None and "fabric" in gpu.health.unread):
        return gpu.health.fault("fabric")
    return f"fabric state is {state or 'N/A'}, status {status or 'N/A'}"
