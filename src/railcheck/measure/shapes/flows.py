"""Run requests that each consist of several transfers at once."""

from collections.abc import Iterable, Mapping

from railcheck.judge.records import Attempt, Purpose, Request
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.shapes.pairs.running import PairPhase


def run_flows(
    pairs: PairPhase, flows: Mapping[Request, Mapping[int, Request]], purpose: Purpose, round_number: int
) -> list[Attempt]:
    """`flows` holds those of each request that are to run, by their numbers."""
    transfers = [flow for own in flows.values() for flow in own.values()]
    ran = dict(zip(transfers, pairs.run(transfers, purpose, round_number), strict=True))
    attempts = []
    for request, own in flows.items():
        attempts.append(attempt := Attempt(request, purpose, round_number))
        for number, flow in own.items():
            attempt.outputs.update({f"{role}:{number}": each for role, each in ran[flow].outputs.items()})
            attempt.lost.update(ran[flow].lost)
    return attempts


def due_again(judged: JudgedRun, requests: Iterable[Request]) -> list[Request]:
    """Those that fell short once, and can still run."""
    once = (each for each in requests if len(judged.attempts(each)) == 1 and not judged.blocker(each))
    return [each for each in once if judged.latest_grade(each) != "good"]
