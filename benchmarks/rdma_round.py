"""One RDMA round over open SSH connections, against the time that the stand-in for perftest itself takes."""

import time
from contextlib import closing

from benchmarks.real_ssh import RAILS, NotingCluster, booted
from railcheck.inventory.load import load
from railcheck.judge.records import Records, Request
from railcheck.measure.gathering import read_facts
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.scope import Scope
from railcheck.measure.shapes.pairs.running import PairPhase

STAND_IN_S = 10


def measure(nodes: int = 64) -> list[tuple[str, str]]:
    with booted(nodes, STAND_IN_S) as cluster:
        inventory = load(cluster.write_inventory())
        names = tuple(inventory.nodes)
        with closing(NotingCluster(inventory)) as noting:
            records = Records()
            records.nodes["before"] = read_facts(noting, inventory, dict.fromkeys(names, "benchmark"))
            judged = JudgedRun(inventory, Scope(names), records, None)
            # As in a run: every port of every node is at one end of a transfer.
            pairs = zip(names[::2], names[1::2], strict=True)
            wave = [Request.between("write", (a, rail), (b, rail)) for a, b in pairs for rail in range(RAILS)]
            noting.sent.clear()

            began = time.perf_counter()
            attempts = PairPhase(noting, judged).run(wave, "scheduled", 1)
            seconds = time.perf_counter() - began

    records.attempts.update((attempt.request, [attempt]) for attempt in attempts)
    assert {judged.latest_grade(transfer) for transfer in wave} == {"good"}, "a transfer failed"
    what = f"One RDMA round, {nodes} nodes x {RAILS} rails, real SSH already open"
    return [
        (what, f"{seconds:.2f} s; stand-in {STAND_IN_S} s; {seconds / STAND_IN_S:.2f} times"),
        (what, f"{max(map(len, noting.sent.values()))} round trips per node"),
    ]
