"""Run one command on each node or GPU, and once more where it fails."""

import shlex
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import cast

from railcheck.judge.benchmark import OnNode
from railcheck.judge.catalogue import BENCHMARKS
from railcheck.judge.checking import NotChecked
from railcheck.judge.records import Attempt, Purpose, Request
from railcheck.measure import pairings
from railcheck.measure.judged_run import JudgedRun
from railcheck.remote.protocol import Batch, Cluster, Command, Lost


class NodePhase:
    title = "Node"

    def __init__(self, cluster: Cluster, judged: JudgedRun) -> None:
        self._cluster = cluster
        self._judged = judged

    def stand_ins(self, blocked: Collection[Request]) -> list[Request]:
        return []

    def run(self, requests: Sequence[Request], purpose: Purpose, round_number: int) -> list[Attempt]:
        commands: defaultdict[str, dict[str, Command]] = defaultdict(dict)
        refusals = {}
        for request in requests:
            try:
                commands[request.nodes[0]][str(request.gpu)] = command_for(self._judged, request)
            except NotChecked as refusal:
                refusals[request] = refusal.cause, str(refusal)
        replies = self._cluster.exchange({name: Batch(run=run) for name, run in commands.items()})
        attempts = []
        for request in requests:
            name, attempt = (
                request.nodes[0],
                Attempt(request, purpose, round_number, launch_error=refusals.get(request)),
            )
            if isinstance(reply := replies.get(name), Lost):
                attempt.lost[name] = reply
            elif reply and request not in refusals:
                attempt.outputs["job"] = name, reply.outputs[str(request.gpu)]
            attempts.append(attempt)
        return attempts

    def retests(self, wanted: Collection[Request]) -> Iterator[Sequence[Request]]:
        """Each alone on its node, so that its neighbours' load is not held against it."""
        judged = self._judged
        failed = [
            request
            for request in wanted
            if cast(OnNode, BENCHMARKS[request.benchmark].shape).retest and not judged.blocker(request)
            if judged.latest_grade(request) == "bad" and len(judged.attempts(request)) == 1
        ]
        yield from pairings.in_rounds(failed, lambda request: request.nodes)

    @staticmethod
    def describe(judged: JudgedRun, request: Request) -> list[str]:
        return [f"{request.nodes[0]}: {shlex.join(command_for(judged, request).argv)}"]


def command_for(judged: JudgedRun, request: Request) -> Command:
    """Raises NotChecked where a fact that it needs is missing, or a site's function breaks."""
    try:
        command = BENCHMARKS[request.benchmark].command(judged.task(request))
        if not isinstance(command, Command) or isinstance(command.argv, str):
            raise TypeError("it must return a Command with a tuple of arguments")
        return replace(command, argv=tuple(map(str, command.argv)))
    except NotChecked:
        raise
    except Exception as error:
        message = f"the command of {request.benchmark} broke with {type(error).__name__}: {error}"
        raise NotChecked(message, cause="benchmark-failed") from None
