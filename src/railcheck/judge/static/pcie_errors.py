"""PCIe errors since boot, and their rise under load, from whichever counters can count them."""

from collections.abc import Sequence
from functools import partial

from railcheck.judge.checking import NotApplicable, NotChecked, expect_that, note
from railcheck.judge.facts import Gpu, Node, Port, keys
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.evidence import OR_OUT_OF_SCOPE, Evidence, unreadable
from railcheck.judge.facts.pcie import PciDevice
from railcheck.judge.facts.pcie_errors import ErrorCounter, aer_counters, card_counters, replay_counter
from railcheck.judge.static.blame import expect_no_gpu
from railcheck.judge.static.each import expect_each


def expect_few_errors(port: Port, limit: int | None) -> None:
    __tracebackhide__ = True

    def expect_few(device: PciDevice) -> None:
        __tracebackhide__ = True
        own = card_counters(device) if port.is_mellanox else []
        key = keys.mlxlink_pcie(device.card) if own else keys.lspci(device.path[0])
        is_older = port.node.evidence.attempt(key) is None
        complaint = _complaint(port.node, device, aer_counters(device), own, limit, is_older=is_older)
        expect_that(not complaint, complaint, cause="pcie-errors")

    expect_each(partial(expect_few, device) for device in port.functions)


def expect_few_gpu_errors(node: Node, limit: int | None) -> None:
    __tracebackhide__ = True
    complaints = {}

    def look_at(gpu: Gpu) -> None:
        own, is_older = [replay_counter(gpu)], node.evidence.attempt(keys.lspci(gpu.pcie.path[0])) is None
        if text := _complaint(node, gpu.pcie, _aer_counters_of(gpu), own, limit, is_older=is_older):
            complaints[gpu] = text

    blame = partial(expect_no_gpu, complaints, cause="pcie-errors")
    expect_each([*(partial(look_at, gpu) for gpu in node.nvidia.answering), blame, node.nvidia.require_gpus])


def expect_no_rise(port: Port, before: Evidence, after: Evidence, limit: int | None) -> None:
    """Where nothing can count, that is for the idle check to say."""
    __tracebackhide__ = True

    def expect_none(counter: ErrorCounter) -> None:
        __tracebackhide__ = True
        complaint = _rise(counter, before, after, limit)
        expect_that(not complaint, complaint, cause="pcie-errors")

    devices = if_known(lambda: port.functions) or []
    counters = [each for device in devices for each in (*aer_counters(device), *card_counters(device))]
    expect_each(partial(expect_none, counter) for counter in _counting(counters, before, after))


def expect_no_gpu_rise(node: Node, before: Evidence, after: Evidence, limit: int | None) -> None:
    __tracebackhide__ = True
    complaints: dict[Gpu, str] = {}

    def look_at(gpu: Gpu, counter: ErrorCounter) -> None:
        if text := _rise(counter, before, after, limit):
            complaints.setdefault(gpu, text)

    parts = [
        partial(look_at, gpu, counter)
        for gpu in node.nvidia.answering
        for counter in _counting(
            [*(if_known(partial(_aer_counters_of, gpu)) or ()), replay_counter(gpu)], before, after
        )
    ]
    if not parts:
        raise NotApplicable("no counter of the GPUs' PCIe errors was read both before and after the load")
    expect_each([*parts, partial(expect_no_gpu, complaints, cause="pcie-errors"), node.nvidia.require_gpus])


def _aer_counters_of(gpu: Gpu) -> list[ErrorCounter]:
    """A bridge that an HCA shares is judged with that HCA."""
    judged = {pci for port in gpu.node.ports for pci in if_known(partial(_path, port)) or ()}
    return [counter for counter in aer_counters(gpu.pcie) if counter.pci not in judged]


def _path(port: Port) -> list[str]:
    return port.pcie_path


def _complaint(
    node: Node,
    device: PciDevice,
    of_kernel: Sequence[ErrorCounter],
    own: Sequence[ErrorCounter],
    limit: int | None,
    *,
    is_older: bool,
) -> str:
    """Empty if the link is within the limit. Either the kernel or the device itself must be able to count."""
    kernel_excess, kernel_refusal = _excess(of_kernel, node.evidence, limit)
    own_excess, own_refusal = _excess(own, node.evidence, limit)
    if kernel_excess or own_excess:
        return kernel_excess or own_excess
    device.require_physical("PCIe errors")
    if kernel_refusal:
        raise kernel_refusal
    if own and not own_refusal:
        if blindness := if_known(lambda: device.aer_blindness):
            note(f"{blindness}, so only its own link was judged, by the device's own counters")
    else:
        _require_counting_aer(device, own_refusal, is_older=is_older)
    return ""


def _excess(
    counters: Sequence[ErrorCounter], evidence: Evidence, limit: int | None
) -> tuple[str, NotChecked | None]:
    """What is above its limit, and why the first counter that could not be read could not."""
    complaints, refusal = [], None
    for counter in counters:
        try:
            count = counter.read(evidence)
        except NotChecked as error:
            refusal = refusal or error
            continue
        if count and not counter.is_corrected:
            complaints.append(f"{counter.pci} has {count} {counter.what}")
        elif limit is not None and count > (most := limit * counter.allowance):
            complaints.append(f"{counter.pci} has {count} {counter.what}, above the limit of {most}")
    return "; ".join(complaints), refusal


def _require_counting_aer(device: PciDevice, own_refusal: NotChecked | None, *, is_older: bool) -> None:
    """Without lspci or root the kernel's counters stand, since the first release needed neither."""
    try:
        blindness = device.aer_blindness
    except NotChecked as refusal:
        if not is_older and refusal.cause not in ("tool-missing", "sudo-missing"):
            raise
        why = "this run's release did not read it" if is_older else str(refusal).partition(";")[0]
        note(f"The kernel's counters were judged without knowing whether AER is masked: {why}")
        return
    if blindness and is_older and device.address in device.with_aer:
        note(f"Only the kernel's counters were judged, as this run's release read no others, and {blindness}")
    elif blindness:
        if own_refusal and own_refusal.cause != "output-unreadable":  # A missing tool stays one finding.
            note(blindness)
            raise own_refusal
        if own_refusal:
            raise NotChecked(f"{blindness}, and {own_refusal}", cause=own_refusal.cause, at=own_refusal.at)
        advice = f"let the operating system handle corrected PCIe errors in the BIOS, {OR_OUT_OF_SCOPE}"
        raise NotChecked(f"{blindness}; {advice}", cause="output-unreadable")


def _counting(counters: Sequence[ErrorCounter], before: Evidence, after: Evidence) -> list[ErrorCounter]:
    """Those that could be read before the load, if the run's release read them again."""
    counting = [counter for counter in counters if if_known(partial(counter.read, before)) is not None]
    if counting and not _has_pcie_readings(after):
        note("PCIe errors were not read again after the load, so their rise was not judged")
        return []
    return counting


def _has_pcie_readings(evidence: Evidence) -> bool:
    record = evidence.record
    commands = (keys.NVIDIA_SMI, keys.mlxlink_pcie(""))
    return any(key.startswith(commands) for key in record.outputs) or any(
        path.startswith(keys.PCI_DEVICES) for path in record.files
    )


def _rise(counter: ErrorCounter, before: Evidence, after: Evidence, limit: int | None) -> str:
    first, last = counter.read(before), counter.read(after)
    rise = last - first if last >= first else last  # After a reset, all that it shows is new.
    found = f"{counter.pci} counted {rise} {counter.what} under load"
    if rise and not counter.is_corrected:
        return found
    if limit is not None and rise > limit:
        return f"{found}, above the limit of {limit}"
    if last < first:
        raise unreadable(f"the {counter.what} of {counter.pci} were reset during the run")
    return ""
