"""Full-size pings along each rail: whom a port pings, and what the replies say of it."""

from collections import defaultdict
from functools import partial
from typing import TypeVar

from railcheck.inventory.ranges import fold
from railcheck.judge.checking import Failure, NotApplicable, NotChecked, note
from railcheck.judge.facts import Fleet, Port, keys
from railcheck.judge.facts.caching import if_known
from railcheck.judge.static.addresses import other_holders
from railcheck.judge.static.blame import failure_of
from railcheck.judge.static.cabling import expect_cabling, leaf_of
from railcheck.judge.static.reverse_path import require_heard
from railcheck.judge.subject import Subject
from railcheck.tools import ping

T = TypeVar("T")

_PEERS = 3
_WITNESSES = 2


def peers_of(port: Port, fleet: Fleet) -> list[Port]:
    """Sound ports of the same rail, on the port's own leaf and on others. None for an unsound port."""
    return fleet.once(_peers).get(port.subject, [])


def pingers_of(port: Port, fleet: Fleet) -> list[Port]:
    """The ports that have this one among their peers."""
    return fleet.once(_pingers).get(port.subject, [])


def expect_full_size_replies(port: Port, fleet: Fleet) -> None:
    __tracebackhide__ = True
    _require_sound(port, fleet)
    peers = peers_of(port, fleet)
    if not peers:
        raise NotApplicable("the rail has no other sound port to ping")
    silent = [peer for peer in peers if not _replied(port, peer)]
    # A peer that gets replies to its own pings cannot be the reason for its silence.
    proven = [peer for peer in silent if _gets_replies(peer, fleet) and not _misses_full_size(peer, fleet)]
    if len(silent) == len(peers):
        raise _failure(port, silent, "the rail's other ports", suspected=not proven)
    if _misses_full_size(port, fleet):
        message = f"it answers small pings from the rail's other ports, but none of {port.netdev.mtu} bytes"
        raise Failure(message, cause="mtu-path-too-small")
    far = [peer for peer in peers if leaf_of(peer) != leaf_of(port)]
    if set(far) <= set(silent) and set(far) & set(proven):
        raise _failure(port, far, "the ports on other leaves", suspected=True)
    if proven:
        names = fold(peer.node.name for peer in proven)
        note(f"full-size pings to {names} are lost, though both ends reach others")


def _require_sound(port: Port, fleet: Fleet) -> None:
    """A port with another fault would be accused twice as a sender, and accuse others as a peer."""
    _ = port.address
    if port.netdev.mtu != fleet.inventory.document.fabric.mtu:
        reason = f"the interface's own MTU is {port.netdev.mtu}"
        raise NotChecked(reason, cause="mtu-mismatch-hosts", at=port.subject)
    if other_holders(port, fleet):
        raise NotChecked("the port's address is held twice", cause="duplicate-ip", at=port.subject)
    require_heard(port)
    if miscabled := failure_of(partial(expect_cabling, fleet=fleet), port):
        raise NotChecked(str(miscabled), cause=miscabled.cause, at=port.subject)


def _is_sound(port: Port, fleet: Fleet) -> bool:
    try:
        _require_sound(port, fleet)
    except NotChecked:
        return False
    return True


def _replied(port: Port, peer: Port, *, full_size: bool = True) -> bool:
    key = keys.ping(port.label, peer.node.name, full_size=full_size)
    return port.node.evidence.parse(key, ping.parse, any_exit=True) == "replied"


def _gets_replies(port: Port, fleet: Fleet) -> bool:
    return any(if_known(partial(_replied, port, peer)) for peer in peers_of(port, fleet))


def _misses_full_size(port: Port, fleet: Fleet) -> bool:
    """A reply may be fragmented, so a small MTU toward a port can show only in the others' pings to it."""
    pingers = pingers_of(port, fleet)
    if any(if_known(partial(_replied, pinger, port)) is not False for pinger in pingers):
        return False
    witnesses = [
        pinger
        for pinger in pingers
        if _gets_replies(pinger, fleet) and if_known(partial(_replied, pinger, port, full_size=False))
    ]
    return len(witnesses) >= _WITNESSES


def _failure(port: Port, silent: list[Port], who: str, *, suspected: bool) -> Failure:
    if any(_replied(port, peer, full_size=False) for peer in silent):
        message = f"{who} answer small pings, but none of {port.netdev.mtu} bytes"
        return Failure(message, cause="mtu-path-too-small", suspected=suspected)
    return Failure(f"{who} answer no ping", cause="rail-unreachable", suspected=suspected)


def _peers(fleet: Fleet) -> dict[Subject, list[Port]]:
    rails: dict[int | None, dict[str | None, list[Port]]] = defaultdict(lambda: defaultdict(list))
    for port in (port for node in fleet.nodes for port in node.rails):
        if port.spec.link_layer == "ethernet" and _is_sound(port, fleet):
            rails[port.spec.rail][leaf_of(port)].append(port)
    peers = {}
    for leaves in (list(by_leaf.values()) for by_leaf in rails.values()):
        for number, leaf in enumerate(leaves):
            other_leaves = _following(leaves, number)
            for place, port in enumerate(leaf):
                near = _following(leaf, place)
                # One from each of the next leaves, and then a second from each.
                far = [other[(place + turn) % len(other)] for turn in range(_PEERS) for other in other_leaves]
                peers[port.subject] = list(dict.fromkeys(near[:1] + far + near[1:]))[:_PEERS]
    return peers


def _pingers(fleet: Fleet) -> dict[Subject, list[Port]]:
    pingers = defaultdict(list)
    for port in (port for node in fleet.nodes for port in node.rails):
        for peer in peers_of(port, fleet):
            pingers[peer.subject].append(port)
    return pingers


def _following(ring: list[T], place: int) -> list[T]:
    return [ring[(place + step) % len(ring)] for step in range(1, min(len(ring), _PEERS + 1))]
