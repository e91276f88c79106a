"""`railcheck --help` against a bare pytest start."""

import tempfile
from statistics import median

from support.runs import RAILCHECK

from benchmarks.timing import PYTEST, cost_of

BARE = ("env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", PYTEST, "-q")


def measure(repeats=11):
    with tempfile.TemporaryDirectory() as empty:
        pairs = [(cost_of([RAILCHECK, "--help"], empty), cost_of(BARE, empty)) for _ in range(repeats)]
    ours, bare = (median(cost.seconds for cost in side) for side in zip(*pairs, strict=True))
    result = (
        f"{ours:.2f} s, against {bare:.2f} s for pytest without plugins or tests: {ours / bare:.2f} times"
    )
    return [("`railcheck --help`", result)]
