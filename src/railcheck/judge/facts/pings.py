"""Full-size pings along each rail: whom a port pings, and what the replies say of it."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import TypeVar

from railcheck.inventory.model import Lane
from railcheck.inventory.ranges import fold
from railcheck.judge.checking import Failure, NotApplicable, NotChecked, failure_of, new_trail, note
from railcheck.judge.facts import keys
from railcheck.judge.facts.addresses import Addresses
from railcheck.judge.facts.cabling import Cabling, leaf_of
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.node import Node, Port
from railcheck.judge.subject import Subject
from railcheck.tools import ping

T = TypeVar("T")

_PEERS = 3
_WITNESSES = 2


class Pings:
    def __init__(self, nodes: Sequence[Node], addresses: Addresses, cabling: Cabling) -> None:
        self._nodes = nodes
        self._addresses = addresses
        self._cabling = cabling

    def peers_of(self, port: Port) -> list[Port]:
        """Sound ports of the same rail, on the port's own leaf and on others. None for an unsound port."""
        return self._peers.get(port.subject, [])

    def pingers_of(self, port: Port) -> list[Port]:
        """The ports that have this one among their peers."""
        return self._pingers.get(port.subject, [])

    def fault(self, port: Port) -> Failure | None:
        """What the lost pings say of this port, once its peers' own faults are set aside."""
        self._require_sound(port)
        peers = self.peers_of(port)
        if not peers:
            raise NotApplicable("the rail has no other sound port to ping")
        silent = [peer for peer in peers if not _replied(port, peer)]
        # A peer that gets replies to its own pings cannot be the reason for its silence.
        proven = [peer for peer in silent if self._gets_replies(peer) and not self._misses_full_size(peer)]
        if len(silent) == len(peers):
            return _failure(port, silent, "the rail's other ports", suspected=not proven)
        if self._misses_full_size(port):
            message = (
                f"it answers small pings from the rail's other ports, but none of {port.netdev.mtu} bytes"
            )
            return Failure(message, cause="mtu-path-too-small")
        far = [peer for peer in peers if leaf_of(peer) != leaf_of(port)]
        if set(far) <= set(silent) and set(far) & set(proven):
            return _failure(port, far, "the ports on other leaves", suspected=True)
        if proven:
            names = fold(peer.node.name for peer in proven)
            note(f"full-size pings to {names} are lost, though both ends reach others")
        return None

    def _require_sound(self, port: Port) -> None:
        """A port with another fault would be accused twice as a sender, and accuse others as a peer."""
        port.require_address()
        if port.netdev.mtu != port.node.fabric.mtu:
            reason = f"the interface's own MTU is {port.netdev.mtu}"
            raise NotChecked(reason, cause="mtu-mismatch-hosts", at=port.subject)
        if self._addresses.other_holders(port):
            raise NotChecked("the port's address is held twice", cause="duplicate-ip", at=port.subject)
        if dropped := if_known(lambda: port.why_dropped):
            reason = f"{port.netdev.name}: {dropped}"
            raise NotChecked(reason, cause="reverse-path-filter", at=Subject(port.node.name))
        if miscabled := failure_of(self._cabling.fault, port):
            raise NotChecked(str(miscabled), cause=miscabled.cause, at=port.subject)

    def _gets_replies(self, port: Port) -> bool:
        return any(if_known(partial(_replied, port, peer)) for peer in self.peers_of(port))

    def _misses_full_size(self, port: Port) -> bool:
        """A reply may be fragmented, so a small MTU toward a port shows only in the others' pings to it."""
        pingers = self.pingers_of(port)
        if any(if_known(partial(_replied, pinger, port)) is not False for pinger in pingers):
            return False
        witnesses = [
            pinger
            for pinger in pingers
            if self._gets_replies(pinger) and if_known(partial(_replied, pinger, port, full_size=False))
        ]
        return len(witnesses) >= _WITNESSES

    def _is_sound(self, port: Port) -> bool:
        with new_trail(), suppress(NotChecked):
            self._require_sound(port)
            return True
        return False

    @cached_property
    def _peers(self) -> dict[Subject, list[Port]]:
        rails: dict[Lane, dict[str | None, list[Port]]] = defaultdict(lambda: defaultdict(list))
        for port in (port for node in self._nodes for port in node.rails):
            if port.spec.link_layer == "ethernet" and self._is_sound(port):
                rails[port.spec.lane][leaf_of(port)].append(port)
        peers = {}
        for leaves in (list(by_leaf.values()) for by_leaf in rails.values()):
            for number, leaf in enumerate(leaves):
                other_leaves = _following(leaves, number)
                for place, port in enumerate(leaf):
                    near = _following(leaf, place)
                    # One from each of the next leaves, and then a second from each.
                    far = [
                        other[(place + turn) % len(other)] for turn in range(_PEERS) for other in other_leaves
                    ]
                    peers[port.subject] = list(dict.fromkeys(near[:1] + far + near[1:]))[:_PEERS]
        return peers

    @cached_property
    def _pingers(self) -> dict[Subject, list[Port]]:
        pingers = defaultdict(list)
        for port in (port for node in self._nodes for port in node.rails):
            for peer in self.peers_of(port):
                pingers[peer.subject].append(port)
        return pingers


def _replied(port: Port, peer: Port, *, full_size: bool = True) -> bool:
    key = keys.ping(port.label, peer.node.name, full_size=full_size)
    return port.node.evidence.parse(key, ping.parse, any_exit=True) == "replied"


def _failure(port: Port, silent: list[Port], who: str, *, suspected: bool) -> Failure:
    if any(_replied(port, peer, full_size=False) for peer in silent):
        message = f"{who} answer small pings, but none of {port.netdev.mtu} bytes"
        return Failure(message, cause="mtu-path-too-small", suspected=suspected)
    return Failure(f"{who} answer no ping", cause="rail-unreachable", suspected=suspected)


def _following(ring: list[T], place: int) -> list[T]:
    return [ring[(place + step) % len(ring)] for step in range(1, min(len(ring), _PEERS + 1))]
