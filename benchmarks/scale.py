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
            f"{nodes:,} nodes: {len(results['checks']):,} checks, {cost.seconds:.0f} s, {cost.gigabytes:.2f} GB, "
            f"{results['rounds']['rdma']} RDMA rounds, {results['verdict']}"
        )
        del results
    small, large = costs
    ratios = f"{large.seconds / small.seconds:.1f} times the time, {large.gigabytes / small.gigabytes:.1f} the memory"
    target = "at most 12 times; under 4 GB; equal rounds; accepted"
    return [("Simulated runs at two sizes", ". ".join([*described, ratios]), target)]
