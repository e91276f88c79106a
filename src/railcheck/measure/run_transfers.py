"""Run one wave of perftest pairs: start the servers, run the clients, collect the servers."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import Port
from railcheck.judge.load import SAMPLES
from railcheck.judge.records import Attempt, Purpose, Transfer
from railcheck.judge.transfers import client_and_server
from railcheck.measure.assessor import Assessor
from railcheck.measure.commands import Endpoint, perftest_command
from railcheck.remote.protocol import Batch, Cluster, Command, Lost, Output, Reply
from railcheck.tools import nvidia_smi, perftest

_TCP_PORT_STEP = 100
_TCP_PORT_TRIES = 4
_SERVER_GRACE_S = 5
_SAMPLER = Command(nvidia_smi.SAMPLE_ARGV, every_s=1)


@dataclass(slots=True)
class _Pair:
    key: str
    transfer: Transfer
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


class TransferRunner:
    def __init__(self, cluster: Cluster, assessor: Assessor) -> None:
        self._cluster = cluster
        self._assessor = assessor
        self._endpoints: dict[tuple[str, str, bool], Endpoint] = {}
        self._known_by_rail: set[str] = set()
        """Nodes that their peers cannot reach at the address that the controller uses."""

    def run(self, transfers: Sequence[Transfer], purpose: Purpose, round_number: int) -> list[Attempt]:
        first_tcp_port = self._assessor.inventory.document.rdma.first_tcp_port
        pairs = []
        for number, transfer in enumerate(transfers):
            client, server = client_and_server(self._assessor.fleet, transfer)
            pairs.append(
                _Pair(str(number), transfer, client, server, first_tcp_port + (server.spec.rail or 0))
            )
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
                (pair.server, pair.key, self._command(pair, pair.server, None)) for pair in pairs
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
            (pair.client, pair.key, self._command(pair, pair.client, self._address(pair))) for pair in pairs
        )
        sampled = {pair.client.node.name: pair for pair in pairs if pair.transfer.benchmark == "gpudirect"}
        for name in sampled:
            commands[name][SAMPLES] = _SAMPLER
        replies = self._cluster.exchange({name: Batch(run=run) for name, run in commands.items()})
        for pair in pairs:
            pair.take("client", replies)
        for name, pair in sampled.items():
            if isinstance(reply := replies[name], Reply):
                pair.outputs[SAMPLES] = name, reply.outputs[SAMPLES]

    def _address(self, pair: _Pair) -> str:
        """It carries only perftest's control connection. The data follows the device and GID."""
        node = pair.server.node
        return (node.name in self._known_by_rail and _rail_address(pair.server)) or node.spec.address

    def _has_other_address(self, pair: _Pair) -> bool:
        if "client" not in pair.outputs or pair.outputs["client"][1].ok:
            return False
        output, other = pair.outputs["client"][1], _rail_address(pair.server)
        return other not in (None, output.argv[-1]) and perftest.missed_its_server(output.text)

    def _command(self, pair: _Pair, port: Port, server: str | None) -> Command:
        benchmark = pair.transfer.benchmark
        key = (port.node.name, port.label, benchmark == "gpudirect")
        if key not in self._endpoints:
            self._endpoints[key] = Endpoint.of(port, on_gpu=benchmark == "gpudirect")
        return perftest_command(
            self._assessor.options[benchmark], self._endpoints[key], pair.tcp_port, server
        )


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
