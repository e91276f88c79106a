"""A large alltoall keeps no log, so a ring on the same nodes must show that they use the fabric."""

from collections.abc import Callable
from dataclasses import replace

from railcheck.inventory.ranges import fold
from railcheck.judge.catalogue.nccl import ALL_REDUCE
from railcheck.judge.records import Attempt, Records, Request
from railcheck.judge.result import Problem, Result


def vouch(
    result: Result, attempt: Attempt, records: Records, result_of: Callable[[Attempt], Result]
) -> Result:
    """Only rings of earlier rounds count, so that later retests never change the answer."""
    unproven = set(result.unproven_nodes)
    failed: list[tuple[Request, Problem]] = []
    for job, rings in records.attempts.items():
        if job.benchmark == ALL_REDUCE.name and len(job.nodes) > 1:
            for ring in rings if job.without_rail is None else ():
                if ring.round < attempt.round and (ring.purpose != "earlier" or attempt.purpose == "earlier"):
                    if problem := result_of(ring).problem:
                        failed.append((job, problem))
                    else:
                        unproven.difference_update(job.nodes)
    if not unproven:
        return replace(result, unproven_nodes=(), note="The network was proved by all_reduce on these nodes")
    for job, problem in failed:
        if unproven.intersection(job.nodes):
            at = tuple(subject for subject in problem.at if subject.node in unproven)
            return Result(problem=replace(problem, message=f"in all_reduce, {problem.message}", at=at))
    return Result(problem=Problem(f"no all_reduce shows that {fold(unproven)} use RDMA", "benchmark-invalid"))
