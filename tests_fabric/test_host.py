"""The server around the GPUs and HCAs. What `expect` does not give is held to like nodes."""

from collections.abc import Callable, Hashable, Iterator
from fnmatch import fnmatchcase

import pytest

from railcheck import (
    Fleet,
    Node,
    expect_at_least,
    expect_at_most,
    expect_no_less,
    expect_no_logged_errors,
    expect_that,
    expect_usual,
    record_value,
    where_tools_work,
)

# By its key under `expect`.
VALUES: dict[str, Callable[[Node], object]] = {
    "cpu_model": lambda node: node.hardware.cpus.model,
    "cpus": lambda node: node.hardware.cpus.count,
    "memory_gib": lambda node: node.hardware.memory_gib,
    "dimms": lambda node: len(node.hardware.dimms),
    "nvmes": lambda node: len(node.hardware.nvmes),
    "bios": lambda node: node.hardware.bios,
}


def test_cpu_model(node: Node, fleet: Fleet) -> None:
    """The CPU is the model under `expect`, or else that of like nodes."""
    expect_named("CPU model", "cpu_model", node, fleet, cause="cpu-wrong")


def test_cpu_count(node: Node, fleet: Fleet) -> None:
    """As many logical CPUs are online as `expect` says, or else as on like nodes."""
    expect_enough("the number of CPUs", "cpus", node, fleet, cause="cpu-wrong")


def test_dimms(node: Node, fleet: Fleet) -> None:
    """As many DIMMs are in use as `expect` says, or else as on like nodes."""
    expect_enough("the number of DIMMs", "dimms", node, fleet, cause="dimm-missing")


def test_memory_size(node: Node, fleet: Fleet) -> None:
    """The kernel, which keeps some for itself, has 97% of `expect.memory_gib`, or 98.5% of like nodes'."""
    slack_pct = 3 if node.expect.memory_gib else 1.5
    expect_enough("memory", "memory_gib", node, fleet, cause="dimm-missing", unit="GiB", slack_pct=slack_pct)


def test_nvme_count(node: Node, fleet: Fleet) -> None:
    """The server has as many NVMe disks as `expect` says, or else as like nodes."""
    expect_enough("the number of NVMe disks", "nvmes", node, fleet, cause="nvme-missing")


def test_bios(node: Node, fleet: Fleet) -> None:
    """The BIOS has the version under `expect`, or else that of like nodes."""
    expect_named("BIOS version", "bios", node, fleet, cause="version-mismatch")


def test_clock(node: Node) -> None:
    """The clock follows a time source; under chrony, to within `limits.clock_offset_ms`."""
    with where_tools_work(asked=node.expect.clock_sync):
        clock = node.hardware.clock
    expect_that(clock.is_synchronised, "the clock follows no time source", cause="clock-unsynchronised")
    if clock.offset_ms is not None and (limit := node.limits.clock_offset_ms):
        expect_at_most("the clock's offset", clock.offset_ms, limit, unit="ms", cause="clock-unsynchronised")


def test_machine_checks(node: Node) -> None:
    """Within `expect.xid_window_hours`, the kernel logged no machine check or uncorrected memory error."""
    expect_no_logged_errors(node, "memory", "cpu")


@pytest.mark.only("hcas")
def test_hca_health(node: Node) -> None:
    """Within `expect.xid_window_hours`, mlx5 has reported no trouble with a card's firmware or heat."""
    expect_no_logged_errors(node, "hca")


def test_nvme_resets(node: Node) -> None:
    """Within `expect.xid_window_hours`, the kernel has not had to reset an NVMe disk."""
    expect_no_logged_errors(node, "nvme")


def expect_named(what: str, key: str, node: Node, fleet: Fleet, *, cause: str) -> None:
    pattern = getattr(node.expect, key)
    with where_tools_work(asked=pattern is not None):
        name = str(VALUES[key](node))
    if pattern is None:
        expect_usual(what, name, fleet.tally(undeclared, key)[kind_of(node)], cause=cause)
    else:
        record_value(what, name, pattern, source=f"expect.{key}")
        matches = fnmatchcase(name.casefold(), pattern.casefold())
        expect_that(matches, f"{what} is {name}, expected {pattern}", cause=cause)


def expect_enough(
    what: str, key: str, node: Node, fleet: Fleet, *, cause: str, unit: str = "", slack_pct: float = 0
) -> None:
    expected = getattr(node.expect, key)
    with where_tools_work(asked=expected is not None):
        amount = float(str(VALUES[key](node)))
    if expected is None:
        others = fleet.tally(undeclared, key)[kind_of(node)]
        expect_no_less(what, amount, others, cause=cause, unit=unit, slack_pct=slack_pct)
    else:
        least = expected * (1 - slack_pct / 100)
        expect_at_least(what, amount, least, cause=cause, unit=unit, source=f"expect.{key}")


def kind_of(node: Node) -> Hashable:
    return node.product, node.expect.gpus, node.expect.gpu_model


def undeclared(node: Node, key: str) -> Iterator[tuple[Hashable, str]]:
    """A node that is told to differ says nothing of what is usual."""
    if getattr(node.expect, key) is None:
        yield kind_of(node), str(VALUES[key](node))
