"""A whole healthy simulated run, against a tenth of the nodes, as many empty tests, and the last release."""

import re
from tempfile import TemporaryDirectory

from support.runs import RAILCHECK

from benchmarks import release
from benchmarks.timing import cost_of, empty_tests, h100_cluster, simulated_run


def accepted_run(nodes, *arguments, program=RAILCHECK):
    """The cost, the number of checks, and what `plan` says of the load."""
    with TemporaryDirectory() as folder:
        cost, results = simulated_run(folder, nodes, *arguments, program=program)
        plan = cost_of([program, "plan", h100_cluster(folder, nodes)], folder)
    assert results["verdict"] == "accepted"
    return cost, len(results["checks"]), re.search(r"about (.*) of load", plan.lines[1][1])[1]


def measure(nodes=1024):
    small, small_checks, _ = accepted_run(nodes // 10)
    yield f"{nodes // 10:,} nodes", f"{small_checks:,} checks in {small}"
    cost, checks, load = accepted_run(nodes)
    yield f"{nodes:,} nodes", f"{checks:,} checks in {cost}: {cost.seconds / small.seconds:.1f} times as long"
    to_verdict = cost.first_said("The verdict is") - cost.first_said("Reading the facts")
    to_judging = cost.first_said("Judging") - cost.first_said("Reading the facts")
    yield (
        "From the first connection to the verdict",
        f"{load} of load, and {to_verdict:,.0f} s of the controller, {to_judging:,.0f} s before the tests",
    )
    with TemporaryDirectory() as folder:
        empty = empty_tests(folder, checks)
    yield "As many empty tests", f"{empty}; railcheck takes {cost.seconds / empty.seconds:.2f} times as long"
    with TemporaryDirectory() as folder:
        old, checks, load = accepted_run(nodes, "-p", "no:allure_pytest", program=release.install(folder))
    yield f"Release {release.COMMIT}", f"{checks:,} checks in {old}; {load} of load"
