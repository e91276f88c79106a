"""Run one command on each node or GPU, and once more where it fails."""

import math
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import cast

from railcheck.judge.benchmark import OnNode, Task
from railcheck.judge.catalogue import BENCHMARKS, is_shipped
from railcheck.judge.checking import NotChecked
from railcheck.judge.records import Attempt, Purpose, Request
from railcheck.measure import pairings
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.shapes.node.rounds import start_delays_s
from railcheck.remote.protocol import Batch, Cluster, Command, Lost, Reply

_LOGIN_ENDED = NotChecked("the login was ended, and the load with it", cause="not-run")


class NodePhase:
    title = "Node"

    def __init__(self, cluster: Cluster, judged: JudgedRun) -> None:
        self._cluster = cluster
        self._judged = judged

    def stand_ins(self, blocked: Collection[Request]) -> list[Request]:
        return []

    def run(self, requests: Sequence[Request], purpose: Purpose, round_number: int) -> list[Attempt]:
        commands, refusals = _commands([self._judged.task(request) for request in requests])
        replies = self._cluster.exchange({name: Batch(run=run) for name, run in commands.items()})
        return [_attempt(Attempt(each, purpose, round_number), replies, refusals) for each in requests]

    @contextmanager
    def soaking(
        self, requests: Sequence[Request], round_number: int, seconds: float
    ) -> Iterator[list[Attempt]]:
        """Keep these running beside what the `with` block runs. The list is filled when it ends."""
        tasks = [replace(self._judged.task(request), soak_s=math.ceil(seconds)) for request in requests]
        commands, refusals = _commands(tasks)
        self._cluster.exchange({name: Batch(leave=leave) for name, leave in commands.items()})
        attempts: list[Attempt] = []
        yield attempts
        replies = self._cluster.exchange(dict.fromkeys(commands, Batch(join=True)))
        attempts += [
            _attempt(Attempt(each, "scheduled", round_number), replies, refusals) for each in requests
        ]

    def retests(self, wanted: Collection[Request]) -> Iterator[Sequence[Request]]:
        """Each alone on its node, so that its neighbours' load is not held against it.

        At full power their heat is a part of the test, so they all run again.
        """
        judged = self._judged
        failed = [
            request
            for request in wanted
            if _shape(request).retest and not judged.blocker(request)
            if judged.latest_grade(request) == "bad" and len(judged.attempts(request)) == 1
        ]
        whole_nodes: defaultdict[str, dict[Request, None]] = defaultdict(dict)
        for request in filter(lambda request: _shape(request).full_power, failed):
            beside = judged.schedule.requests_of(BENCHMARKS[request.benchmark], request.nodes[0])
            whole_nodes[request.benchmark] |= dict.fromkeys(beside)
        yield from map(list, whole_nodes.values())
        alone = [request for request in failed if not _shape(request).full_power]
        yield from pairings.in_rounds(alone, lambda request: request.nodes)

    @staticmethod
    def describe(judged: JudgedRun, request: Request) -> list[str]:
        return [f"{request.nodes[0]}: {shlex.join(command_for(judged, request).argv)}"]


def command_for(judged: JudgedRun, request: Request) -> Command:
    return _command(judged.task(request))


def _shape(request: Request) -> OnNode:
    return cast(OnNode, BENCHMARKS[request.benchmark].shape)


def _command(task: Task) -> Command:
    """Raises NotChecked where a fact that it needs is missing, or a site's function breaks."""
    try:
        command = BENCHMARKS[task.request.benchmark].command(task)
        if not isinstance(command, Command) or isinstance(command.argv, str):
            raise TypeError("it must return a Command with a tuple of arguments")
        place = command.place or (None if is_shipped(task.request.benchmark) else "image")
        if place == "image" and not task.node.lost:
            task.node.require_container()
        return replace(command, argv=tuple(map(str, command.argv)), place=place)
    except NotChecked:
        raise
    except Exception as error:
        message = f"the command of {task.request.benchmark} broke with {type(error).__name__}: {error}"
        raise NotChecked(message, cause="benchmark-failed") from None


def _commands(tasks: Sequence[Task]) -> tuple[dict[str, dict[str, Command]], dict[Request, NotChecked]]:
    """By node and key; and why the others have none."""
    commands: defaultdict[str, dict[str, Command]] = defaultdict(dict)
    refusals, delays_s = {}, start_delays_s([task.request for task in tasks])
    for task in tasks:
        name = task.node.name
        try:
            commands[name][str(task.request.gpu)] = replace(_command(task), delay_s=delays_s.get(name, 0))
        except NotChecked as refusal:
            refusals[task.request] = refusal
    return commands, refusals


def _attempt(
    attempt: Attempt, replies: Mapping[str, Reply | Lost], refusals: Mapping[Request, NotChecked]
) -> Attempt:
    request, name = attempt.request, attempt.request.nodes[0]
    reply = replies.get(name)
    if isinstance(reply, Lost):
        return replace(attempt, lost={name: reply})
    if reply and (output := reply.outputs.get(str(request.gpu))):
        return replace(attempt, outputs={"job": (name, output)})
    refusal = refusals.get(request, _LOGIN_ENDED)
    return replace(attempt, launch_error=(refusal.cause, str(refusal)))
