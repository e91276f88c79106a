"""A cluster that exists only as a model, behind the same protocol as a real one."""

import base64
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from railcheck.inventory.model import Inventory
from railcheck.remote.protocol import Batch, Command, Lost, NoExitReason, Output, Reply
from railcheck.simulator.commands import registry
from railcheck.simulator.commands.call import Call, Later, Machinery, Result, sample_times
from railcheck.simulator.faults import inject
from railcheck.simulator.files.root import file_tree
from railcheck.simulator.model.datacentre import Model
from railcheck.simulator.model.node import Node
from railcheck.simulator.traffic.contention import Traffic

_ROUND_TRIP_S = 0.05
_CUT_OFF = Lost("node-unreachable", "the connection ended")


@dataclass(slots=True)
class _Order:
    """One command of one batch."""

    node: Node
    key: str
    command: Command
    reply: Reply


@dataclass(slots=True)
class _Process:
    order: _Order
    started: float
    state: Result | Later | NoExitReason


class SimulatedCluster:
    """Raises `FaultError` for a fault that is malformed or cannot apply to this inventory."""

    def __init__(self, inventory: Inventory, *, seed: int = 0, faults: Sequence[str] = ()) -> None:
        self.model = Model(inventory, seed)
        for text in faults:
            inject(self.model, text)
        self._machinery = Machinery(self.model, registry.find)
        self._servers: defaultdict[str, list[_Process]] = defaultdict(list)
        self._left: defaultdict[str, dict[str, Output]] = defaultdict(dict)
        self._on_close: defaultdict[str, dict[str, Command | None]] = defaultdict(dict)

    def exchange(self, batches: Mapping[str, Batch]) -> dict[str, Reply | Lost]:
        self.model.now += _ROUND_TRIP_S
        answers: dict[str, Reply | Lost] = {}
        reached: list[tuple[Node, Batch, Reply]] = []
        for name, batch in batches.items():
            node = self.model.node(name)
            if self._loses_its_work(node, Batch()):
                answers[name] = _CUT_OFF
            elif node.alive:
                answers[name] = reply = self._open(node, batch)
                reached.append((node, batch, reply))
            else:
                answers[name] = Lost("node-unreachable", "the connection timed out")
        self._run(
            [_Order(node, *item, reply) for node, batch, reply in reached for item in batch.run.items()]
        )
        for node, batch, reply in reached:
            if self._loses_its_work(node, batch):
                answers[node.name] = _CUT_OFF
            elif batch.collect_s is not None:
                self._collect(node, reply)
            if batch.join:
                reply.outputs.update(left := self._left.pop(node.name, {}))
                self.model.now = max(
                    [self.model.now, *(each.started + each.duration_s for each in left.values())]
                )
            if node.exchanges_left is not None:
                node.exchanges_left -= 1
        return answers

    def close(self) -> None:
        self._run(
            [
                _Order(self.model.node(name), key, command, Reply())
                for name, commands in self._on_close.items()
                for key, command in commands.items()
                if command
            ]
        )
        self._on_close.clear()
        self._servers.clear()
        self._machinery.listeners.clear()

    def _loses_its_work(self, node: Node, batch: Batch) -> bool:
        """A new login follows one that an epilog ended, unless something died that cannot start again."""
        if node.login_killed:
            servers_resume = all(process.order.command.resumes for process in self._servers[node.name])
            node.login_killed = not servers_resume or bool(batch.run and not batch.repeatable)
        return node.login_killed

    def _open(self, node: Node, batch: Batch) -> Reply:
        """All that comes before `Batch.run`."""
        reply = Reply()
        self._on_close[node.name].update(batch.on_close)
        if batch.reads or batch.links:
            tree = file_tree(node, self.model.now)
            for pattern in batch.reads:
                reply.files.update(tree.read(pattern))
            for pattern in batch.links:
                reply.links.update(tree.resolve(pattern))
        for key, command in batch.serve.items():
            order = _Order(node, key, command, reply)
            if (node.name, command.listens_on) in self._machinery.listeners:
                process = _Process(order, self.model.now, "port-in-use")
            else:
                process = self._start(order, self.model.now)
            ended_well = isinstance(process.state, Result) and command.listens_on is None
            if command.greets and isinstance(process.state, Result):
                reply.greetings[key] = process.state.stdout
            if callable(process.state) or ended_well:
                self._servers[node.name].append(process)
            else:
                reply.outputs[key] = _finish(process)
        for key, command in batch.leave.items():
            self._left[node.name][key] = _finish(
                self._start(_Order(node, key, command, reply), self.model.now)
            )
        return reply

    def _start(self, order: _Order, time: float) -> _Process:
        node, command = order.node, order.command
        root, time = node.user == "root", time + command.delay_s
        if command.sudo and not root and not node.has_sudo:
            return _Process(order, time, "no-sudo")
        root = root or command.sudo
        call = Call(self._machinery, node, command.argv, time, command.env, root, command.stdin, command.cpus)
        call.in_image = command.place == "image" and self.model.inventory.document.node_pods is not None
        return _Process(order, time, call.start() or "missing")

    def _run(self, orders: list[_Order]) -> None:
        began = self.model.now
        for stage in _stages([order for order in orders if order.command.every_s is None]):
            self._machinery.traffic = Traffic()
            processes = [self._start(order, self.model.now) for order in stage]
            longest = 0.0
            for process in processes:
                process.order.reply.outputs[process.order.key] = output = _finish(process)
                longest = max(longest, process.order.command.delay_s + output.duration_s)
            self.model.now += longest
        for order in orders:
            if order.command.every_s is not None:
                times = sample_times(began, self.model.now, order.command.every_s)
                samples = [_finish(self._start(order, time)) for time in times]
                order.reply.outputs[order.key] = replace(
                    samples[0],
                    stdout="".join(sample.stdout for sample in samples),
                    stderr="".join(sample.stderr for sample in samples),
                    duration_s=self.model.now - began,
                )

    def _collect(self, node: Node, reply: Reply) -> None:
        for process in self._servers.pop(node.name, []):
            reply.outputs[process.order.key] = _finish(process, self.model.now - process.started)


def _stages(orders: list[_Order]) -> list[list[_Order]]:
    """The commands that run together: all without a queue and each queue's first, then the seconds."""
    stages: defaultdict[int, list[_Order]] = defaultdict(list)
    queued: Counter[tuple[str, str]] = Counter()
    for order in orders:
        place = 0
        if order.command.queue:
            place = queued[order.node.name, order.command.queue]
            queued[order.node.name, order.command.queue] += 1
        stages[place].append(order)
    return list(stages.values())


def _finish(process: _Process, stopped_after_s: float | None = None) -> Output:
    command, state = process.order.command, process.state
    if isinstance(state, str):
        stderr = "sudo: a password is required\n" if state == "no-sudo" else ""
        return Output(command.argv, None, "", stderr, state, process.started, 0.0, command.sudo)
    result = state() if callable(state) else state
    stdout, stderr = _thin(result.stdout, command.thin), _thin(result.stderr, command.thin)
    if command.base64:
        stdout = base64.b64encode(stdout.encode("latin-1", "replace")).decode()
    exit_code: int | None = result.exit_code
    problem: NoExitReason | None = None
    duration_s = result.duration_s
    if duration_s > command.timeout_s:
        exit_code, problem, duration_s = None, "timeout", command.timeout_s
        if stopped_after_s is not None and stopped_after_s < duration_s:
            problem, duration_s = "stopped", stopped_after_s
    return Output(command.argv, exit_code, stdout, stderr, problem, process.started, duration_s, command.sudo)


def _thin(text: str, pattern: str) -> str:
    if not pattern:
        return text
    search = re.compile(pattern).search
    kept: dict[object, str] = {}
    for number, line in enumerate(text.splitlines(keepends=True)):
        match = search(line)
        kept.setdefault(match.groups() if match else number, line)
    return "".join(kept.values())
