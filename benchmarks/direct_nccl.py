"""The `direct` launcher beside nccl-tests, with two ranks that share a real GPU and talk over loopback.

NCCL_TESTS names the folder of a build with MPI.
"""

import os
import signal
import subprocess
import threading
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from statistics import median

from support.rehearsal import unmeasured, write_inventory

from benchmarks.real_gpu import FOLDER, ask
from railcheck.inventory.load import load
from railcheck.judge.catalogue import BENCHMARKS
from railcheck.judge.reading import read_attempt
from railcheck.judge.records import Attempt, Request
from railcheck.measure.connect import open_cluster
from railcheck.measure.launchers.direct import DirectLauncher
from railcheck.tools import direct, nccl_tests

COLLECTIVES = ("all_reduce", "all_gather", "reduce_scatter", "alltoall")
NODES = ("gpu01", "gpu02")
SIZE_BYTES = 2**27
TURNS = 11
ENV = {"NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1"}


def two_nodes(timeout_s=60):
    nccl = {
        "launcher": "direct",
        "max_bytes": SIZE_BYTES,
        "env": ENV | {"STARTED_BY": str(os.getpid())},
        "timeout_s": timeout_s,
    }
    keys = {"transport": "local", "expect": {"gpus": 1}, "nccl": nccl}
    return load(write_inventory(FOLDER / "direct", nodes=2, rails=1, **keys))


def launch(inventory, collective):
    """NCCL takes ranks with different host ids for those of different nodes."""
    task = unmeasured(inventory, Request(collective, NODES))
    job = BENCHMARKS[collective].command(task)
    job = replace(
        job,
        argv=direct.argv(collective, first_bytes=SIZE_BYTES, last_bytes=SIZE_BYTES),
        node_env={NODES[0]: {"NCCL_HOSTID": "a"}, NODES[1]: {"NCCL_HOSTID": "b"}},
    )
    with closing(open_cluster(inventory, simulated=False)) as cluster:
        [launched] = DirectLauncher(inventory, cluster).run([job])
    attempt = Attempt(task.request, "scheduled", 1, launched.outputs, launched.lost)
    (FOLDER / "direct" / f"{collective}.txt").write_text(
        "\n".join(each.text for _, each in launched.outputs.values())
    )
    return attempt, read_attempt(BENCHMARKS[collective], task, attempt).problem


def ours(attempt, collective):
    rows = [direct.parse(output.stdout).every(direct.Row)[-1] for _, output in attempt.outputs.values()]
    assert not any(row.wrong for row in rows)
    return direct.busbw(collective, len(NODES), rows[0].bytes, max(row.seconds for row in rows))


def theirs(collective):
    program = f"{os.environ['NCCL_TESTS']}/{collective}_perf"
    argv = nccl_tests.argv(program, first_bytes=SIZE_BYTES, last_bytes=SIZE_BYTES)
    first, second = (("-np", "1", "env", f"NCCL_HOSTID={name}", *argv) for name in "ab")
    mpirun = ["mpirun", "--allow-run-as-root", "--bind-to", "none", *first, ":", *second]
    env = os.environ | ENV | {"NCCL_TESTS_DEVICE": "0"}
    return nccl_tests.parse(subprocess.check_output(mpirun, env=env, text=True)).largest.busbw


def side_by_side(inventory, collective):
    figures, causes = [], set()
    for _ in range(TURNS):
        attempt, problem = launch(inventory, collective)
        figures.append((ours(attempt, collective), theirs(collective)))
        causes.add(problem.cause)
    own, peer = map(median, zip(*figures, strict=True))
    spread = (
        f"single turns {min(a / b for a, b in figures) - 1:+.0%} to {max(a / b for a, b in figures) - 1:+.0%}"
    )
    told = f"{own:.2f} GB/s against {peer:.2f}, or {own / peer - 1:+.1%} ({spread})"
    return collective, f"{told}; refused as {', '.join(causes)}"


def own_ranks(word):
    """The processes that this benchmark has started, with the word among their arguments."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_own = f"STARTED_BY={os.getpid()}\0".encode() in (folder / "environ").read_bytes()
            found += [int(folder.name)] * (is_own and word in (folder / "cmdline").read_text())
    return found


def spoilt(inventory, title, number, wait_s):
    """Signals the second node's rank, which is the later of its two processes."""

    def strike():
        while len(pids := own_ranks("--place=1")) < 2:
            time.sleep(0.005)
        time.sleep(wait_s)
        os.kill(max(pids), number)

    threading.Thread(target=strike, daemon=True).start()
    began = time.monotonic()
    _, problem = launch(inventory, "all_reduce")
    left = f"{len(own_ranks(''))} processes left, {len(ask('compute-apps=pid').split())} on the GPU"
    told = f"{problem.cause} at {problem.at[0]} ({problem.message}) after {time.monotonic() - began:.0f} s"
    return title, f"{told}; {left}"


def measure():
    return [
        spoilt(two_nodes(20), "A rank is killed", signal.SIGKILL, 2),
        spoilt(two_nodes(10), "A rank never joins", signal.SIGSTOP, 0),
        *(side_by_side(two_nodes(), collective) for collective in COLLECTIVES),
    ]
