"""The health of a node's GPUs at rest."""

import re
from collections.abc import Hashable, Iterator

from railcheck.judge.checking import Failure, NotApplicable, NotChecked, Reading, record
from railcheck.judge.facts import Fleet, Gpu, Node
from railcheck.judge.facts.evidence import unreadable
from railcheck.judge.static.blame import expect_no_gpu, failure_of, unless_explained_by
from railcheck.judge.static.software import expect_fabric_manager
from railcheck.judge.static.uniformity import expect_usual, tallies
from railcheck.tools import xids
from railcheck.tools.kernel_log import Xid


def is_model(name: str, model: str) -> bool:
    """By whole words, since `H200` is in `GH200`."""
    words = set(re.split(r"[\s-]+", name.casefold()))
    return words.issuperset(re.split(r"[\s-]+", model.casefold().strip()))


def expect_sound_rows(node: Node) -> None:
    __tracebackhide__ = True
    faults = {gpu: fault for gpu in node.gpus if (fault := _row_fault(gpu))}
    expect_no_gpu(faults, cause="hbm-row-remap")
    if silent := [g for g in node.gpus if g.status.remap_pending is g.status.retirement_pending is None]:
        if not any(gpu.status.ecc_enabled for gpu in silent):
            raise NotApplicable("the GPUs neither remap rows nor retire pages")
        raise unreadable("nvidia-smi does not report remapped rows")


def expect_no_ecc_errors(node: Node) -> None:
    __tracebackhide__ = True
    faults = {gpu: fault for gpu in node.gpus if (fault := _ecc_fault(gpu))}
    # An uncorrectable error is what makes a row be remapped, and that check says more.
    expect_no_gpu(
        {gpu: fault for gpu, fault in faults.items() if not _row_fault(gpu)}, cause="gpu-ecc-errors"
    )
    with unless_explained_by(expect_sound_rows, node):
        expect_no_gpu(faults, cause="gpu-ecc-errors")
    if all(gpu.status.ecc_enabled is None for gpu in node.gpus):
        raise NotApplicable("the GPUs have no ECC")
    if any(gpu.status.uncorrectable_ecc is None for gpu in node.gpus):
        raise unreadable("nvidia-smi counts no ECC errors, so turn ECC on with `nvidia-smi -e 1`")


def expect_no_hardware_xids(node: Node) -> None:
    __tracebackhide__ = True
    gpus, hours = {gpu.pci: gpu for gpu in node.gpus}, node.expect.xid_window_hours
    since = node.uptime_s - hours * 3600
    events = [xid for xid in node.kernel_log.hardware_xids() if xid.at >= since]
    if unexplained := [xid for xid in events if not _is_known_memory_fault(xid, gpus.get(xid.pci))]:
        raise _xid_failure(unexplained, gpus, hours)
    if events:
        with unless_explained_by(expect_sound_rows, node), unless_explained_by(expect_no_ecc_errors, node):
            raise _xid_failure(events, gpus, hours)
    if not node.kernel_log.reaches_back_to(since):
        advice = "shorten `expect.xid_window_hours` or reboot"
        raise unreadable(f"the kernel log no longer holds the last {hours:g} hours, so {advice}")


def expect_fabric_joined(node: Node) -> None:
    __tracebackhide__ = True
    states = {gpu: (gpu.status.fabric_state, gpu.status.fabric_status) for gpu in node.gpus}
    if not any(state for state, _ in states.values()):
        raise NotApplicable("these GPUs report no fabric state")
    faults = {
        gpu: f"fabric state is {state or 'N/A'}, status {status or 'N/A'}"
        for gpu, (state, status) in states.items()
        if (state, status) != ("Completed", "Success")
    }
    with unless_explained_by(expect_fabric_manager, node):
        expect_no_gpu(faults, cause="fabric-state-bad")


def expect_nvlinks(node: Node) -> None:
    __tracebackhide__ = True
    active, expected = node.nvidia.active_nvlinks, node.expect.nvlinks or 0
    record(Reading("active NVLinks", min(active.values()), expected, source="expect.nvlinks"))
    short = [gpu for gpu in node.gpus if active[gpu.index] < expected]
    with unless_explained_by(expect_fabric_manager, node):
        faults = {gpu: f"{active[gpu.index]} NVLinks are active, expected {expected}" for gpu in short}
        expect_no_gpu(faults, cause="nvlink-down")


def expect_usual_nvlink_pattern(node: Node, fleet: Fleet) -> None:
    __tracebackhide__ = True
    pairs, platform = node.nvidia.topology.nvlinks, _platform(node)
    if not pairs:
        raise NotApplicable("the node has one GPU")
    if known := _known_nvlink_fault(node):
        raise NotChecked(str(known), cause=known.cause, at=known.at)
    groups = tallies(fleet, _nvlink_votes)
    for pair, links in pairs.items():
        what = f"the number of NVLinks between GPUs {pair[0]} and {pair[1]}"
        expect_usual(what, str(links), groups[platform, pair], cause="nvlink-down")


def expect_dcgm_to_pass(node: Node) -> None:
    __tracebackhide__ = True
    if failures := node.nvidia.diagnostic.failures:
        indices = {failure.gpu for failure in failures}
        at = next((gpu.subject for gpu in node.gpus if indices == {gpu.index}), None)
        told = dict.fromkeys(f"DCGM's {failure.test} test failed: {failure.message}" for failure in failures)
        raise Failure("; ".join(told), cause="dcgm-failed", at=at)


def _row_fault(gpu: Gpu) -> str | None:
    if gpu.status.remap_failed:
        return "a row remap has failed"
    if gpu.status.remap_pending:
        return "a row remap is pending"
    return "a page retirement is pending" if gpu.status.retirement_pending else None


def _ecc_fault(gpu: Gpu) -> str | None:
    if gpu.status.sram_threshold_exceeded:
        return "SRAM errors have exceeded NVIDIA's threshold"
    count = gpu.status.uncorrectable_ecc
    return f"{count} uncorrectable ECC errors since the driver was loaded" if count else None


def _is_known_memory_fault(xid: Xid, gpu: Gpu | None) -> bool:
    return xid.code in xids.MEMORY and gpu is not None and bool(_row_fault(gpu) or _ecc_fault(gpu))


def _xid_failure(events: list[Xid], gpus: dict[str, Gpu], hours: float) -> Failure:
    def describe(xid: Xid) -> str:
        where = f"GPU {gpus[xid.pci].index}" if xid.pci in gpus else xid.pci or "a GPU"
        return f"{'SXid' if 'SXid' in xid.line else 'Xid'} {xid.code} on {where}"

    devices = {xid.pci for xid in events}
    at = next((gpu.subject for gpu in gpus.values() if devices == {gpu.pci}), None)
    cause = "gpu-off-bus" if any(xid.code == xids.OFF_BUS for xid in events) else "gpu-xid"
    found = ", ".join(dict.fromkeys(map(describe, events)))
    return Failure(f"the kernel log of the last {hours:g} hours has {found}", cause=cause, at=at)


def _platform(node: Node) -> Hashable:
    return node.product, node.expect.gpus, node.expect.gpu_model, node.expect.nvlinks


def _nvlink_votes(node: Node) -> Iterator[tuple[Hashable, str]]:
    platform = _platform(node)
    if not _known_nvlink_fault(node):
        yield from (((platform, pair), str(links)) for pair, links in node.nvidia.topology.nvlinks.items())


def _known_nvlink_fault(node: Node) -> Failure | None:
    return failure_of(expect_nvlinks, node) or failure_of(expect_fabric_manager, node)
