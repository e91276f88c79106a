"""What `from railcheck import ...` gives to the suites and to a site's own checks."""

from railcheck.inventory.schema import Fabric, Limits
from railcheck.judge.checking import (
    Failure,
    NotApplicable,
    NotChecked,
    expect_at_least,
    expect_at_most,
    expect_equal,
    expect_that,
)
from railcheck.judge.facts import Fleet, Node, Port
from railcheck.judge.load import Load
from railcheck.judge.subject import Subject
from railcheck.measure.measurement import Measurement
from railcheck.remote.protocol import Output

__all__ = [
    "Fabric",
    "Failure",
    "Fleet",
    "Limits",
    "Load",
    "Measurement",
    "Node",
    "NotApplicable",
    "NotChecked",
    "Output",
    "Port",
    "Subject",
    "expect_at_least",
    "expect_at_most",
    "expect_equal",
    "expect_that",
]
