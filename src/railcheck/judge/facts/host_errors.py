"""The errors of processors, memory, HCAs and disks that the kernel has logged."""

from collections.abc import Iterable

from railcheck.judge.checking import Failure
from railcheck.judge.facts.evidence import reading_fields, unreadable, where_tools_work
from railcheck.judge.facts.gpu_errors import window_start
from railcheck.judge.facts.node import Node
from railcheck.tools.kernel_log import HostError, HostPart

_CAUSES: dict[HostPart, str] = {
    "memory": "memory-errors",
    "cpu": "machine-check",
    "hca": "hca-health",
    "nvme": "nvme-reset",
}


def expect_no_logged_errors(node: Node, *parts: HostPart) -> None:
    """Within `expect.xid_window_hours`."""
    __tracebackhide__ = True
    hours = node.expect.xid_window_hours
    with where_tools_work(asked=False), reading_fields():
        since = window_start(node)
        errors = [each for each in node.kernel_log.host_errors() if each.part in parts and each.at >= since]
        _expect_none(node, errors, f"the kernel log of the last {hours:g} hours")
        if not node.kernel_log.reaches_back_to(since):
            raise unreadable(f"the kernel log no longer holds the last {hours:g} hours")


def expect_no_new_errors(before: Node, after: Node) -> None:
    __tracebackhide__ = True
    with where_tools_work(asked=False), reading_fields():
        old = set(before.kernel_log.host_errors())
        _expect_none(
            before, [each for each in after.kernel_log.host_errors() if each not in old], "the log of the run"
        )
        if not after.kernel_log.reaches_back_to(before.uptime_s):
            raise unreadable("the kernel log wrapped during the run")


def _expect_none(node: Node, errors: Iterable[HostError], period: str) -> None:
    """But for memory, firmware or a driver may be behind each of them, so the part is only suspected."""
    __tracebackhide__ = True
    for error in errors:
        ports = (port for port in node.ports if error.part == "hca" and port.pci == error.pci)
        at = next((port.subject for port in ports), None)
        message = f"{period} has: {error.line.partition('] ')[2][:300]}"
        raise Failure(message, cause=_CAUSES[error.part], at=at, suspected=error.part != "memory")
