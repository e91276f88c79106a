"""Run one wave of pairs: start the servers, run the clients, collect the servers."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import cast

from railcheck.judge.benchmark import ServerAndClient
from railcheck.judge.catalogue import BENCHMARKS
from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import Port
from railcheck.judge.load import SAMPLES
from railcheck.judge.records import Attempt, Purpose, Request
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.shapes.pairs.retests import MOST_ROUNDS, next_retests
from railcheck.remote.protocol import Batch, Cluster, Command, Lost, Output, Reply
from railcheck.tools import nvidia_smi

_TCP_PORT_STEP = 100
_TCP_PORT_TRIES = 4
_SERVER_GRACE_S = 5
_SAMPLER = Command(nvidia_smi.SAMPLE_ARGV, every_s=1)


@dataclass(slots=True)
class _Pair:
    key: str
    transfer: Request
    commands: ServerAndClient
    client: Port
    server: Port
    tcp_port: int
    outputs: dict[str, tuple[str, Output]] = field(default_factory=dict)
    lost: dict[str, Lost] = field(default_factory=dict)

    def take(self, role: str, replies: Mapping[str, Reply | Lost]) -> Output | None:
        name = (self.client if role == "client" else self.server).node.name
        reply = replies[name]
        if isinstance(reply, Lost):
            self.lost[name] = reply
            return None
        output = reply.outputs.get(self.key)
        if output:
            self.outputs[role] = name, output
        return output


class PairPhase:
    title = "RDMA"

    def __init__(self, cluster: Cluster, judged: JudgedRun) -> None:
        self._cluster = cluster
        self._judged = judged
        self._known_by_rail: set[str] = set()
        """Nodes that their peers cannot reach at the address that the controller uses."""

    def stand_ins(self, blocked: Collection[Request]) -> list[Request]:
        judged, found = self._judged, []
        orphans = {(transfer.benchmark, end) for transfer in blocked for end in transfer.ends}
        for benchmark in dict.fromkeys(BENCHMARKS[transfer.benchmark] for transfer in blocked):
            scheduled = set(judged.schedule.requests(benchmark))
            found += [
                transfer
                for transfer in judged.sound_schedule.requests(benchmark)
                if transfer not in scheduled
                and any((benchmark.name, end) in orphans for end in transfer.ends)
            ]
        return found

    def retests(self, wanted: Collection[Request]) -> Iterator[Sequence[Request]]:
        for of_soak in (False, True) if self._judged.scope.soak_s else (False,):
            for _ in range(MOST_ROUNDS):
                if not (requests := next_retests(self._judged, wanted, of_soak=of_soak)):
                    break
                yield requests

    @staticmethod
    def describe(judged: JudgedRun, request: Request) -> list[str]:
        return command_lines(judged, [request])

    def run(self, requests: Sequence[Request], purpose: Purpose, round_number: int) -> list[Attempt]:
        pairs = list(_pairs(self._judged, requests))
        listening = self._start_servers(pairs)
        self._run_clients(listening)
        if retry := [pair for pair in listening if self._has_other_address(pair)]:
            self._known_by_rail.update(pair.server.node.name for pair in retry)
            self._run_clients(retry)
        servers = {pair.server.node.name: Batch(collect_s=_SERVER_GRACE_S) for pair in listening}
        replies = self._cluster.exchange(servers)
        for pair in listening:
            pair.take("server", replies)
        return [Attempt(pair.transfer, purpose, round_number, pair.outputs, pair.lost) for pair in pairs]

    def _start_servers(self, pairs: list[_Pair]) -> list[_Pair]:
        listening = []
        for _ in range(_TCP_PORT_TRIES):
            commands = _by_node(
                (pair.server, pair.key, pair.commands.server(pair.tcp_port)) for pair in pairs
            )
            replies = self._cluster.exchange({name: Batch(serve=serve) for name, serve in commands.items()})
            refused = []
            for pair in pairs:
                pair.outputs.clear()
                failure = pair.take("server", replies)
                if failure and failure.problem == "port-in-use":
                    pair.tcp_port += _TCP_PORT_STEP
                    refused.append(pair)
                elif not failure and not pair.lost:
                    listening.append(pair)
            if not (pairs := refused):
                break
        return listening

    def _run_clients(self, pairs: list[_Pair]) -> None:
        commands = _by_node(
            (pair.client, pair.key, pair.commands.client(pair.tcp_port, self._address(pair)))
            for pair in pairs
        )
        sampled = {
            pair.client.node.name: pair for pair in pairs if BENCHMARKS[pair.transfer.benchmark].uses_gpus
        }
        for name in sampled:
            commands[name][SAMPLES] = _SAMPLER
        replies = self._cluster.exchange({name: Batch(run=run) for name, run in commands.items()})
        for pair in pairs:
            pair.take("client", replies)
        for name, pair in sampled.items():
            if isinstance(reply := replies[name], Reply):
                pair.outputs[SAMPLES] = name, reply.outputs[SAMPLES]

    def _address(self, pair: _Pair) -> str:
        """It carries only the control connection. The data follows the device and GID."""
        node = pair.server.node
        return (node.name in self._known_by_rail and _rail_address(pair.server)) or node.spec.address

    def _has_other_address(self, pair: _Pair) -> bool:
        if "client" not in pair.outputs or pair.outputs["client"][1].ok:
            return False
        output, other = pair.outputs["client"][1], _rail_address(pair.server)
        return other not in (None, output.argv[-1]) and pair.commands.missed_server(output.text)


def command_lines(judged: JudgedRun, transfers: Sequence[Request]) -> list[str]:
    lines = []
    for pair in _pairs(judged, transfers):
        server, client = pair.server.node, pair.client.node
        lines += [
            f"{server.name}: {shlex.join(pair.commands.server(pair.tcp_port).argv)}",
            f"{client.name}: {shlex.join(pair.commands.client(pair.tcp_port, server.spec.address).argv)}",
        ]
    return lines


def _pairs(judged: JudgedRun, transfers: Sequence[Request]) -> Iterator[_Pair]:
    """Each of a node's servers has its own TCP port, even where several share an HCA."""
    served: Counter[Port] = Counter()
    for number, transfer in enumerate(transfers):
        task = judged.task(transfer)
        commands = cast(ServerAndClient, BENCHMARKS[transfer.benchmark].command(task))
        client, server = task.ports if commands.client_sends else reversed(task.ports)
        offset = server.node.ports.index(server) + served[server] * len(server.node.ports)
        served[server] += 1
        tcp_port = judged.inventory.document.rdma.first_tcp_port + offset
        yield _Pair(str(number), transfer, commands, client, server, tcp_port)


def _rail_address(port: Port) -> str | None:
    with suppress(NotChecked):
        if port.address and port.address.version == 4:
            return str(port.address.ip)
    return None


def _by_node(commands: Iterable[tuple[Port, str, Command]]) -> dict[str, dict[str, Command]]:
    by_node: defaultdict[str, dict[str, Command]] = defaultdict(dict)
    for port, key, command in commands:
        by_node[port.node.name][key] = command
    return by_node
