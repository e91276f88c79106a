"""Run the loads between leaves, and once more those that fell short."""

from collections.abc import Collection, Iterator, Sequence

from railcheck.judge.benchmark import LeafToLeaf
from railcheck.judge.records import Attempt, End, Purpose, Request
from railcheck.measure import pairings
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.shapes.flows import due_again, run_flows
from railcheck.measure.shapes.leaf_to_leaf.rounds import rounds_among
from railcheck.measure.shapes.pairs.running import PairPhase, command_lines
from railcheck.remote.protocol import Cluster


def rail_ends(judged: JudgedRun) -> list[End]:
    return judged.readiness.rail_ends(judged.scope.loadable)


def leaf_rounds(judged: JudgedRun) -> list[list[Request]]:
    """Among the ports whose writes passed, so that a slow port cannot pass for a slow leaf."""
    return rounds_among(judged.readiness, [end for end in rail_ends(judged) if end in judged.paired_gbps])


class LeafPhase:
    title = "Leaf load"

    def __init__(self, cluster: Cluster, judged: JudgedRun) -> None:
        self._judged = judged
        self._pairs = PairPhase(cluster, judged)

    def stand_ins(self, blocked: Collection[Request]) -> list[Request]:
        return []

    def retests(self, wanted: Collection[Request]) -> Iterator[Sequence[Request]]:
        judged = self._judged
        short = due_again(judged, wanted)
        yield from pairings.in_rounds(
            short, lambda load: [str(judged.readiness.leaf(end)) for end in load.ends[:2]]
        )

    @staticmethod
    def describe(judged: JudgedRun, request: Request) -> list[str]:
        return command_lines(judged, LeafToLeaf.flows(request))

    def run(self, requests: Sequence[Request], purpose: Purpose, round_number: int) -> list[Attempt]:
        flows = {request: dict(enumerate(LeafToLeaf.flows(request))) for request in requests}
        return run_flows(self._pairs, flows, purpose, round_number)
