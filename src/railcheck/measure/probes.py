"""Probes that only some tests ask for. Their replies join the facts from before the load."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping

from railcheck.judge.facts import Fleet, Node, Port, keys
from railcheck.judge.facts.caching import if_known
from railcheck.judge.subject import Subject
from railcheck.judge.switches.topology import active_rails, unseen_rails
from railcheck.remote.protocol import Batch, Command
from railcheck.tools import ibnetdiscover, ibqueryerrors, ping

_Request = tuple[Node, str, Command]

_SMALL_PACKET_BYTES = 84
_DISCOVERY_S = 300
_MOST_SWEEPS = 24


def probe_batches(fleet: Fleet, wanted: Mapping[str, Collection[Subject]]) -> dict[str, Batch]:
    """By node. `wanted` holds, for each probe, the subjects of the tests that ask for it.

    It leaves out what has been asked before, so ask again with the replies until it is empty.
    """
    commands: dict[str, dict[str, Command]] = defaultdict(dict)
    for probe, subjects in wanted.items():
        for node, key, command in PROBES[probe](fleet, subjects):
            if key not in node.evidence.record.outputs:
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
    for port in _next_sweep(fleet) if fleet.discovery.sweeps else _first_sweeps(fleet):
        argv = ibnetdiscover.argv(port.spec.hca, port.spec.number)
        yield port.node, keys.ib_fabric(port.spec.rail or 0), Command(argv, _DISCOVERY_S, sudo=True)


def _first_sweeps(fleet: Fleet) -> list[Port]:
    ports = _with_sudo_first(active_rails(fleet))
    places = {port: place for port in ports if (place := _place_in_subnet(port))}
    # Separate subnets show as different managers or prefixes, or as a LID that is used twice.
    lids, subnets = {lid for lid, _ in places.values()}, {subnet for _, subnet in places.values()}
    are_separate = len(subnets) > 1 or len(lids) < len(places)
    chosen: dict[int, Port] = {}
    for port in places:
        chosen.setdefault((port.spec.rail or 0) if are_separate else 0, port)
    return list(chosen.values())


def _next_sweep(fleet: Fleet) -> list[Port]:
    """From a port that the others did not reach, as on a leaf that is cut off."""
    discovery = fleet.discovery
    if len(discovery.sweeps) >= _MOST_SWEEPS or not if_known(lambda: discovery.is_complete):
        return []
    unseen = _with_sudo_first(unseen_rails(fleet))
    has_missed_itself = any((port.node.name, port.spec.rail) in discovery.sweeps for port in unseen)
    return [] if has_missed_itself else unseen[:1]


def _with_sudo_first(ports: list[Port]) -> list[Port]:
    """A node where dmidecode ran has sudo."""
    return sorted(ports, key=lambda port: port.node.server is None)


def _switch_counters(fleet: Fleet, _: Collection[Subject]) -> Iterator[_Request]:
    """Wherever the `ib-fabric` probe has swept from."""
    for name, rail in fleet.discovery.sweeps:
        node = fleet.node(name)
        argv = ibqueryerrors.argv(node.rails[rail].spec.hca, node.rails[rail].spec.number)
        yield node, keys.switch_counters(rail), Command(argv, _DISCOVERY_S, sudo=True)


def counters_again(node: Node) -> dict[str, Command]:
    """The switches', after the load, if this node read them before it."""
    outputs = node.evidence.record.outputs
    return {
        key: Command(output.argv, _DISCOVERY_S, sudo=True)
        for key, output in outputs.items()
        if key.startswith(keys.SWITCH_COUNTERS)
    }


def _place_in_subnet(port: Port) -> tuple[int, tuple[int, str]] | None:
    return if_known(lambda: (port.lid, port.subnet_identity))


PROBES: dict[str, Callable[[Fleet, Collection[Subject]], Iterator[_Request]]] = {
    "ping": _pings,
    "ib-fabric": _discoveries,
    "switch-counters": _switch_counters,
}
