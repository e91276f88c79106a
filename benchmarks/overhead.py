"""A whole simulated run, against pytest running as many empty tests with the same kinds of report."""

import tempfile
from pathlib import Path

from benchmarks.timing import PYTEST, WITHOUT_RIVALS, cost_of, simulated_run

REPORTERS = (
    "--html=tests.html",
    "--self-contained-html",
    "--junitxml=junit.xml",
    "--alluredir=allure-results",
)


def measure(nodes=128):
    with tempfile.TemporaryDirectory() as folder:
        ours, results = simulated_run(folder, nodes)
        tests = len(results["checks"])
        Path(folder, "test_empty.py").write_text(
            f"import pytest\n@pytest.mark.parametrize('n', range({tests}))\ndef test_empty(n): pass\n"
        )
        empty = cost_of([PYTEST, "-q", "test_empty.py", *WITHOUT_RIVALS, *REPORTERS], folder)
    assert (ours.exit_code, empty.exit_code) == (0, 0)
    result = f"{ours.seconds:.0f} s, against {empty.seconds:.0f} s for {tests:,} empty tests"
    work = f"A whole healthy simulated run, {nodes} nodes x 8 rails, all reports"
    return [(work, f"{result}: {ours.seconds / empty.seconds:.2f} times", "at most 2")]
