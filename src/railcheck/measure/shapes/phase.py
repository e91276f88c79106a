"""What a shape does while the cluster is loaded."""

from collections.abc import Collection, Iterator, Sequence
from typing import Protocol

from railcheck.judge.records import Attempt, Purpose, Request
from railcheck.measure.judged_run import JudgedRun
from railcheck.remote.protocol import Cluster


class Phase(Protocol):
    title: str

    def __init__(self, cluster: Cluster, judged: JudgedRun) -> None: ...

    def stand_ins(self, blocked: Collection[Request]) -> list[Request]:
        """What is measured in place of the requests of nodes that sit out. It is just what excluding those
        nodes would ask for, so that `excluded` and --rejudge then need no further load."""

    def run(self, requests: Sequence[Request], purpose: Purpose, round_number: int) -> list[Attempt]:
        """All at once."""

    def retests(self, wanted: Collection[Request]) -> Iterator[Sequence[Request]]:
        """Round by round, each planned once the one before it is measured."""

    @staticmethod
    def describe(judged: JudgedRun, request: Request) -> list[str]:
        """Each command, behind the node that would run it."""
