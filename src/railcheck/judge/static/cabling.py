"""Where the cables go: against the plan, against the rail pattern, and between switches."""

from collections import Counter, defaultdict
from functools import partial

from railcheck.inventory.model import Cable
from railcheck.judge.checking import Failure, NotApplicable, NotChecked, Reading, record
from railcheck.judge.facts import Fleet, Port
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.discovery import switch_name
from railcheck.judge.facts.evidence import OR_OUT_OF_SCOPE, unreadable
from railcheck.judge.static.blame import unless_explained_by
from railcheck.judge.static.placement import expect_own_name
from railcheck.judge.static.uniformity import Tally, expect_usual
from railcheck.tools.ib_fabric import End, Link

_MOST_LINKS_NAMED = 10


def leaf_of(port: Port) -> str | None:
    """The switch that the port is seen to be on."""
    neighbour = if_known(lambda: port.neighbour)
    return neighbour.switch_or_id if neighbour else None


def expect_cabling(port: Port, fleet: Fleet) -> None:
    __tracebackhide__ = True
    with unless_explained_by(partial(expect_own_name, fleet=fleet), port):
        if port.spec.cable:
            _expect_planned_neighbour(port, port.spec.cable)
        elif fleet.inventory.document.fabric.rail_optimised:
            _expect_rail_pattern(port, fleet)
        else:
            raise NotApplicable("the port is in no cabling plan")


def _expect_planned_neighbour(port: Port, cable: Cable) -> None:
    __tracebackhide__ = True
    neighbour = port.neighbour
    seen = f"{neighbour.switch_or_id} port {neighbour.port}"
    planned = f"{cable.switch} port {cable.port}"
    record(Reading("switch port", seen, planned, source="cabling plan"))
    if port.is_planned(neighbour):
        return
    if neighbour.switch is None and not _is_an_id(cable.switch):
        advice = f"name it, give {neighbour.chassis_id} in the plan, {OR_OUT_OF_SCOPE}"
        raise NotChecked(f"the switch does not advertise a name; {advice}", cause="output-unreadable")
    raise Failure(f"the cable goes to {seen}, but the plan says {planned}", cause="miscabled-rail")


def expect_switch_links_at_full_rate(fleet: Fleet) -> None:
    __tracebackhide__ = True
    subnets = fleet.discovery.subnets
    links = [link for net in subnets for link in net.links if all(end.kind == "switch" for end in link.ends)]
    rates = Counter(link.gbps for link in links if link.gbps)
    usual = max(rates, key=lambda rate: (rates[rate], rate), default=0)
    # Hosts may use half a switch port, so the other links can ask for more than the rails do.
    expected = max(usual, fleet.inventory.document.fabric.rate_gbps)
    if slow := [_describe(link) for link in links if link.gbps and link.gbps < expected]:
        rest = f" and {len(slow) - _MOST_LINKS_NAMED} more" if len(slow) > _MOST_LINKS_NAMED else ""
        message = f"{'; '.join(slow[:_MOST_LINKS_NAMED])}{rest}, expected {expected:g} Gb/s"
        raise Failure(message, cause="switch-link-degraded")
    if rates.total() < len(links) or not all(subnet.complete for subnet in subnets):
        raise unreadable("the fabric's discovery lacks some links, or their rates")
    if not links:
        raise NotApplicable("the fabric has no link between switches")


def _is_an_id(name: str) -> bool:
    return name.lower().startswith("0x") or name.count(":") == 5


def _describe(link: Link) -> str:
    return (
        f"{' to '.join(map(_switch_port, link.ends))} runs at {link.gbps:g} Gb/s ({link.width}x {link.speed})"
    )


def _switch_port(end: End) -> str:
    return f"{switch_name(end) or f'0x{end.guid}'} port {end.port}"


def _expect_rail_pattern(port: Port, fleet: Fleet) -> None:
    """Nodes that share their leaves put each rail on the same one."""
    __tracebackhide__ = True
    leaf = port.neighbour.switch_or_id
    leaves, everywhere = fleet.once(_leaves), fleet.once(_all_leaves)
    own = leaves[port.node.name]
    if len(everywhere) > 1 and len(own) > 1 and own.count(leaf) == len(own):
        raise Failure(f"every rail goes to {leaf}, which is not rail-optimised", cause="miscabled-rail")
    tally = fleet.once(_rail_tallies, frozenset(filter(None, own)))[port.spec.rail]
    expect_usual("the rail's leaf", leaf, tally, cause="miscabled-rail", among="nodes on these leaves")


def _leaves(fleet: Fleet) -> dict[str, list[str | None]]:
    return {node.name: [leaf_of(port) for port in node.rails] for node in fleet.nodes}


def _all_leaves(fleet: Fleet) -> set[str]:
    return {leaf for leaves in fleet.once(_leaves).values() for leaf in leaves if leaf}


def _rail_tallies(fleet: Fleet, group: frozenset[str]) -> dict[int | None, Tally]:
    by_rail: dict[int | None, Tally] = defaultdict(Tally)
    for name, leaves in fleet.once(_leaves).items():
        if 2 * len(group.intersection(leaves)) >= len(group):
            for rail, leaf in enumerate(leaves):
                if leaf:
                    by_rail[rail].counts[leaf] += 1
                    by_rail[rail].nodes.add(name)
    return by_rail
