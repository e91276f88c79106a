"""Whole simulated runs at two sizes."""

import tempfile

from benchmarks.timing import simulated_run


def measure(sizes=(102, 1024)):
    costs, described = [], []
    for nodes in sizes:
        with tempfile.TemporaryDirectory() as folder:
            cost, results = simulated_run(folder, nodes)
        costs.append(cost)
        described.append(
            f"{nodes:,} nodes: {len(results['checks']):,} checks, {cost.seconds:.0f} s, "
            f"{cost.gigabytes:.2f} GB, {results['rounds']['rdma']} RDMA rounds, {results['verdict']}"
        )
        del results
    small, large = costs
    time, memory = large.seconds / small.seconds, large.gigabytes / small.gigabytes
    ratios = f"{time:.1f} times the time, and {memory:.1f} times the memory"
    target = "at most 12 times; under 4 GB; equal rounds; accepted"
    return [("Simulated runs at two sizes", ". ".join([*described, ratios]), target)]
