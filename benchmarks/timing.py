"""Time whole commands."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from support.rehearsal import write_inventory
from support.runs import RAILCHECK

PYTEST = str(Path(sys.executable).with_name("pytest"))
# Only our own tests need it, and it would slow every run.
WITHOUT_HYPOTHESIS = ("-p", "no:hypothesispytest")


REPORTERS = (
    "--html=tests.html",
    "--self-contained-html",
    "--junitxml=junit.xml",
    "--alluredir=allure-results",
)


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float
    exit_code: int
    lines: list[tuple[float, str]]
    """Each with the seconds since the start."""

    def __str__(self):
        return f"{self.seconds:,.0f} s and {self.gigabytes:.2f} GB"

    def first_said(self, words):
        return next(seconds for seconds, line in self.lines if words in line)


def cost_of(argv, cwd):
    started = time.monotonic()
    with subprocess.Popen(argv, cwd=cwd, stdout=subprocess.PIPE, text=True) as process:
        lines = [(time.monotonic() - started, line) for line in process.stdout]
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    return Cost(time.monotonic() - started, usage.ru_maxrss * 1024 / 1e9, process.returncode, lines)


def h100_cluster(folder, nodes):
    """With eight rails, and leaves of 32 nodes."""
    return write_inventory(folder, nodes, 8, leaves=max(2, nodes // 32), fabric={"traffic_class": 106})


def simulated_run(folder, nodes, *arguments, program=RAILCHECK):
    """Gives the cost and results.json."""
    inventory = h100_cluster(folder, nodes)
    cost = cost_of([program, "run", inventory, "--report-dir=run", *WITHOUT_HYPOTHESIS, *arguments], folder)
    return cost, json.loads(Path(folder, "run/results.json").read_bytes())


def empty_tests(folder, count):
    """Under the same kinds of report."""
    Path(folder, "test_empty.py").write_text(
        f"import pytest\n@pytest.mark.parametrize('n', range({count}))\ndef test_empty(n): pass\n"
    )
    cost = cost_of([PYTEST, "-q", "test_empty.py", *WITHOUT_HYPOTHESIS, *REPORTERS], folder)
    assert cost.exit_code == 0
    return cost
