"""The InfiniBand switches that the rails are cabled to, and how they are joined."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial

from railcheck.judge.facts import Fleet, Port
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.discovery import switch_port
from railcheck.judge.switch_fault import SwitchPlace
from railcheck.tools.ib_fabric import Link

SwitchCable = tuple[SwitchPlace, SwitchPlace]


def whole(place: SwitchPlace) -> SwitchPlace:
    return replace(place, port=None)


def active_rails(fleet: Fleet) -> list[Port]:
    ports = (port for node in fleet.nodes for port in node.rails if port.spec.link_layer == "infiniband")
    return [port for port in ports if if_known(partial(_is_active, port))]


def unseen_rails(fleet: Fleet) -> list[Port]:
    """The active ports that no sweep has reached."""
    ports = active_rails(fleet)
    return [port for port in ports if port.guid and not fleet.discovery.has_seen(*place_of(port))]


def place_of(port: Port) -> tuple[str, int]:
    return (port.guid or "").removeprefix("0x"), port.spec.number


def _is_active(port: Port) -> bool:
    port.require_active()
    return True


class Topology:
    """Get it from `fleet.once`. It raises NotChecked unless the discovery can be read."""

    def __init__(self, fleet: Fleet) -> None:
        links = fleet.discovery.between_switches
        self.cables: list[SwitchCable] = [
            (switch_port(a), switch_port(b)) for a, b in (k.ends for k in links)
        ]
        self.uplinks: defaultdict[SwitchPlace, Counter[SwitchPlace]] = defaultdict(Counter)
        """For each switch, how many links it has to each other one."""
        self.uplink_gbps: defaultdict[SwitchPlace, float] = defaultdict(float)
        for link, cable in zip(links, self.cables, strict=True):
            for near, far in (cable, cable[::-1]):
                self.uplinks[whole(near)][whole(far)] += 1
                self.uplink_gbps[whole(near)] += link.gbps or 0
        to_hcas: dict[tuple[str, int], Link] = {
            link.ends[0].place: link
            for subnet in fleet.discovery.subnets
            for link in subnet.links
            if [end.kind for end in link.ends] == ["hca", "switch"]
        }
        self.ports: dict[SwitchPlace, Port] = {
            switch_port(to_hcas[place_of(port)].ends[1]): port
            for port in active_rails(fleet)
            if place_of(port) in to_hcas
        }
        """The rails' ports, by the switch port that each is cabled to."""
        self.leaves: defaultdict[SwitchPlace, list[Port]] = defaultdict(list)
        for place, port in self.ports.items():
            self.leaves[whole(place)].append(port)
        self.switches = {*self.uplinks, *(whole(switch_port(link.ends[1])) for link in to_hcas.values())}

    def uplink_count(self, leaf: SwitchPlace) -> int:
        return self.uplinks.get(leaf, Counter()).total()
