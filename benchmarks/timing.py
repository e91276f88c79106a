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
# These are installed only to be measured against, and would slow every other run.
WITHOUT_RIVALS = ("-p", "no:pytest11.testinfra", "-p", "no:hypothesispytest")


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float
    exit_code: int


def cost_of(argv, cwd):
    started = time.monotonic()
    process = subprocess.Popen(argv, cwd=cwd, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return Cost(time.monotonic() - started, usage.ru_maxrss * 1024 / 1e9, process.returncode)


def simulated_run(folder, nodes, *arguments):
    """A healthy H100 cluster with eight rails and leaves of 32 nodes. Gives the cost and results.json."""
    inventory = write_inventory(folder, nodes, 8, leaves=max(2, nodes // 32), fabric={"traffic_class": 106})
    cost = cost_of([RAILCHECK, "run", inventory, "--report-dir=run", *WITHOUT_RIVALS, *arguments], folder)
    return cost, json.loads(Path(folder, "run/results.json").read_bytes())
