"""The rise of PCIe errors under load, from whichever counters can count them."""

from collections.abc import Sequence
from functools import partial

from railcheck.judge.checking import NotApplicable, expect_each, expect_that, note
from railcheck.judge.facts import keys, reads
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.evidence import Evidence, unreadable
from railcheck.judge.facts.gpu import Gpu, expect_no_gpu
from railcheck.judge.facts.node import Node, Port
from railcheck.judge.facts.pcie_errors import ErrorCounter, aer_counters, card_counters, replay_counter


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
            [*(if_known(partial(node.aer_counters_of, gpu)) or ()), replay_counter(gpu)], before, after
        )
    ]
    if not parts:
        raise NotApplicable("no counter of the GPUs' PCIe errors was read both before and after the load")
    expect_each([*parts, partial(expect_no_gpu, complaints, cause="pcie-errors"), node.nvidia.require_gpus])


def _counting(counters: Sequence[ErrorCounter], before: Evidence, after: Evidence) -> list[ErrorCounter]:
    """Those that could be read before the load, if the run's release read them again."""
    counting = [counter for counter in counters if if_known(partial(counter.read, before)) is not None]
    if counting and not _has_pcie_readings(after):
        note("PCIe errors were not read again after the load, so their rise was not judged")
        return []
    return counting


def _has_pcie_readings(evidence: Evidence) -> bool:
    record = evidence.record
    commands = (reads.NVIDIA_SMI.key, keys.mlxlink_pcie(""))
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
