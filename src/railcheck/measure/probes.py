"""Probes that only some tests ask for. Their replies join the facts from before the load."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping

from railcheck.judge.facts import Fleet, Node, Port, keys
from railcheck.judge.facts.caching import if_known
from railcheck.judge.subject import Subject
from railcheck.remote.protocol import Batch, Command
from railcheck.tools import ibnetdiscover, ping

_Request = tuple[Node, str, Command]

_SMALL_PACKET_BYTES = 84
_DISCOVERY_S = 300


def probe_batches(fleet: Fleet, wanted: Mapping[str, Collection[Subject]]) -> dict[str, Batch]:
    """By node. `wanted` holds, for each probe, the subjects of the tests that ask for it."""
    commands: dict[str, dict[str, Command]] = defaultdict(dict)
    for probe, subjects in wanted.items():
        for node, key, command in PROBES[probe](fleet, subjects):
            commands[node.name][key] = command
    return {name: Batch(run=run) for name, run in commands.items()}


def _pings(fleet: Fleet, subjects: Collection[Subject]) -> Iterator[_Request]:
    asked = [
        port
        for subject in subjects
        for port in fleet.node(subject.node).rails
        if subject.hca in (None, port.label)
    ]
    # The pings from and to a peer show whether its silence is its own fault.
    judged = dict.fromkeys(asked + [peer for port in asked for peer in fleet.pings.peers_of(port)])
    pingers = [pinger for port in judged for pinger in fleet.pings.pingers_of(port)]
    for port in dict.fromkeys([*judged, *pingers]):
        for peer in fleet.pings.peers_of(port):
            yield from _pings_between(port, peer)


def _pings_between(port: Port, peer: Port) -> Iterator[_Request]:
    own, target = port.address, peer.address
    assert own is not None
    assert target is not None
    # A routing table chosen by source address is used only if ping is bound to that address.
    source = str(own.ip) if if_known(lambda: port.node.network.routes_by_source(own)) else port.netdev.name
    for full_size, size in ((True, port.netdev.mtu), (False, _SMALL_PACKET_BYTES)):
        key = keys.ping(port.label, peer.node.name, full_size=full_size)
        yield port.node, key, Command(ping.argv(source, target.ip, size))


def _discoveries(fleet: Fleet, _: Collection[Subject]) -> Iterator[_Request]:
    # A node where dmidecode ran has sudo.
    nodes = sorted(fleet.nodes, key=lambda node: node.server is None)
    places = {port: place for node in nodes for port in node.rails if (place := _place_in_subnet(port))}
    # Separate subnets show as different managers or prefixes, or as a LID that is used twice.
    lids, subnets = {lid for lid, _ in places.values()}, {subnet for _, subnet in places.values()}
    are_separate = len(subnets) > 1 or len(lids) < len(places)
    chosen: dict[int, Port] = {}
    for port in places:
        chosen.setdefault((port.spec.rail or 0) if are_separate else 0, port)
    for rail, port in chosen.items():
        argv = ibnetdiscover.argv(port.spec.hca, port.spec.number)
        yield port.node, keys.ib_fabric(rail), Command(argv, _DISCOVERY_S, sudo=True)


def _place_in_subnet(port: Port) -> tuple[int, tuple[int, str]] | None:
    def read() -> tuple[int, tuple[int, str]]:
        port.require_active()
        return port.lid, port.subnet_identity

    return if_known(read) if port.spec.link_layer == "infiniband" else None


PROBES: dict[str, Callable[[Fleet, Collection[Subject]], Iterator[_Request]]] = {
    "ping": _pings,
    "ib-fabric": _discoveries,
}
