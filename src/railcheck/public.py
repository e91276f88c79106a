"""What `from railcheck import ...` gives to the suites and to a site's own checks."""

from collections.abc import Callable

from railcheck.diagnose.causes import declare_cause
from railcheck.inventory.schema import Fabric, Limits
from railcheck.judge.benchmark import Benchmark, OnNode, Task
from railcheck.judge.catalogue import dcgm, gpu, mpi, nccl, perftest
from railcheck.judge.checking import (
    Failure,
    NotApplicable,
    NotChecked,
    expect_at_least,
    expect_at_most,
    expect_each,
    expect_equal,
    expect_that,
    failing_on,
    failure_of,
    note,
    record_value,
    unless_explained_by,
)
from railcheck.judge.facts import Fleet, Gpu, Node, Port
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.evidence import hidden_by_vm, unreadable, where_tools_work
from railcheck.judge.facts.gpu import expect_no_gpu
from railcheck.judge.facts.host_errors import expect_no_logged_errors
from railcheck.judge.facts.read import Read
from railcheck.judge.facts.uniformity import expect_no_less, expect_usual
from railcheck.judge.limits import Limit
from railcheck.judge.load import Load
from railcheck.judge.records import Attempt
from railcheck.judge.subject import Subject
from railcheck.measure.asking import shipped_checks
from railcheck.measure.congestion import Congestion
from railcheck.measure.measurement import Measurement
from railcheck.measure.switches import Switches
from railcheck.remote.protocol import Command, Output

__all__ = [
    "Attempt",
    "Benchmark",
    "Command",
    "Congestion",
    "Fabric",
    "Failure",
    "Fleet",
    "Gpu",
    "Limit",
    "Limits",
    "Load",
    "Measurement",
    "Node",
    "NotApplicable",
    "NotChecked",
    "OnNode",
    "Output",
    "Port",
    "Read",
    "Subject",
    "Switches",
    "Task",
    "dcgm",
    "declare_cause",
    "expect_at_least",
    "expect_at_most",
    "expect_each",
    "expect_equal",
    "expect_no_gpu",
    "expect_no_less",
    "expect_no_logged_errors",
    "expect_that",
    "expect_usual",
    "failing_on",
    "failure_of",
    "gpu",
    "hidden_by_vm",
    "if_known",
    "mpi",
    "nccl",
    "note",
    "perftest",
    "record_value",
    "shipped_check",
    "unless_explained_by",
    "unreadable",
    "where_tools_work",
]


def shipped_check(name: str) -> Callable[..., None]:
    """A test of the suites, for `unless_explained_by` in another file. Call this inside a test."""
    if name not in shipped_checks():
        raise NotChecked(f"no shipped check of a node or a port is called {name!r}")
    return shipped_checks()[name].function
