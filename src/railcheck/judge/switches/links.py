"""InfiniBand links between switches that are slow, missing or all gone."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from functools import partial

from railcheck.inventory.ranges import fold
from railcheck.inventory.switch_names import port_key, switch_key
from railcheck.judge.facts import Fleet, Port
from railcheck.judge.facts.caching import if_known
from railcheck.judge.switch_fault import SwitchFault, SwitchPlace
from railcheck.judge.switches.topology import SwitchCable, Topology, place_of, unseen_rails, whole
from railcheck.tools.ib_fabric import Fabric

DOWN = "switch-link-down"

_MOST_SLOW_LINKS_TO_BLAME = 0.5

_PLAN = "the cabling plan"


def slow_links(fleet: Fleet) -> list[SwitchFault]:
    links = fleet.discovery.switch_links
    rates = Counter(link.gbps for link in links)
    usual = max(rates, key=lambda rate: (rates[rate], rate), default=0)
    # Hosts may use half a switch port, so the other links can ask for more than the rails do.
    expected = max(usual, fleet.inventory.document.fabric.rate_gbps)
    faults = [
        SwitchFault("switch-link-degraded", f"{link.description}, expected {expected:g} Gb/s", link.ends)
        for link in links
        if link.gbps < expected
    ]
    if len(faults) <= max(1, len(links) * _MOST_SLOW_LINKS_TO_BLAME):
        return faults
    message = f"{len(faults)} of {len(links)} links are slow, as from a setting: {faults[0].message}"
    switches = dict.fromkeys(whole(place) for fault in faults for place in fault.places)
    return [SwitchFault("switch-link-degraded", message, tuple(switches), suspected=True)]


def missing_links(fleet: Fleet, in_baseline: Sequence[SwitchCable]) -> list[SwitchFault]:
    """Only of a complete discovery. A leaf's fault is told once, by the source that says most of it."""
    topology = fleet.once(Topology)
    planned = [(SwitchPlace(*near), SwitchPlace(*far)) for near, far in fleet.inventory.uplinks]
    expected, source = (planned, _PLAN) if planned else (in_baseline, "the baseline")
    faults = list(_cut_off(fleet, topology))
    cut_off = {name for fault in faults for place in fault.places for name in _spellings(place)}
    others = [cable for cable in expected if all(cut_off.isdisjoint(_spellings(end)) for end in cable)]
    faults += _lacking(topology, others, source)
    told = [place for fault in faults for place in fault.places]
    return [*faults, *_too_few(topology, fleet.inventory.document.fabric.uplinks, told)]


def uneven_leaves(fleet: Fleet) -> Iterator[str]:
    """What the discovery shows where nothing says how many uplinks there should be."""
    topology, ratio = fleet.once(Topology), fleet.inventory.document.fabric.oversubscription
    joined = {leaf: ports for leaf, ports in topology.leaves.items() if topology.uplink_count(leaf)}
    # A leaf that is partly filled may rightly have fewer uplinks than a full one.
    most_ports = max(map(len, joined.values()), default=0)
    counts = {leaf: topology.uplink_count(leaf) for leaf in joined}
    most = max(counts.values(), default=0)
    if fewer := [leaf for leaf in joined if counts[leaf] * most_ports < most * len(joined[leaf])]:
        fewest = min(counts.values())
        yield f"The leaves have {fewest} to {most} uplinks; {_names(fewer)} have fewer than {most}."
    thin = [
        leaf
        for leaf, ports in joined.items()
        if topology.uplink_gbps[leaf] * ratio < sum(port.spec.rate_gbps for port in ports)
    ]
    if thin:
        yield f"The uplinks of {_names(thin)} carry less than an oversubscription of {ratio:g} asks for."


def _cut_off(fleet: Fleet, topology: Topology) -> Iterator[SwitchFault]:
    """Rails may be separate subnets by design. Then no rail, and no subnet manager, serves two of them."""
    islands = _islands(fleet, topology)
    for subnet, ports in islands[1:]:
        larger = islands[: islands.index((subnet, ports))]
        if any(_belong_together(subnet, ports, *other) for other in larger):
            yield _without_a_path(topology, ports)
    # A lone switch shows that it has no uplink, even if the rest cannot be swept.
    unseen = unseen_rails(fleet)
    if unseen and not topology.cables and len(islands) == 1 and _belong_together(*islands[0], None, unseen):
        yield _without_a_path(topology, islands[0][1])


def _islands(fleet: Fleet, topology: Topology) -> list[tuple[Fabric, list[Port]]]:
    """The sweeps that found other ports than the rest, each with those ports. The largest comes first."""
    ports, found = {place_of(port): port for port in topology.ports.values()}, []
    for subnet in sorted(fleet.discovery.subnets, key=lambda subnet: -len(subnet.links)):
        if own := [ports.pop(link.ends[0].place) for link in subnet.links if link.ends[0].place in ports]:
            found.append((subnet, own))
    return found


def _belong_together(subnet: Fabric, ports: list[Port], other: Fabric | None, others: list[Port]) -> bool:
    if {port.spec.rail for port in ports} & {port.spec.rail for port in others}:
        return True
    shared = _identities(ports) & _identities(others)
    lids = [{end.lid for link in each.links for end in link.ends} for each in (subnet, other) if each]
    # Two subnets may each have a manager with the same LID.
    return any(not (other and all(manager in known for known in lids)) for manager, _ in shared)


def _identities(ports: list[Port]) -> set[tuple[int, str]]:
    return set(filter(None, (if_known(partial(getattr, port, "subnet_identity")) for port in ports)))


def _without_a_path(topology: Topology, ports: Collection[Port]) -> SwitchFault:
    leaves = tuple(leaf for leaf, own in topology.leaves.items() if own[0] in ports)
    rails = fold({port.label for port in ports})
    message = f"{_names(leaves)}, with {len(ports)} ports of {rails}, has no path to the rest of the fabric"
    return SwitchFault(DOWN, message, leaves, suspected=True)


def _lacking(topology: Topology, expected: Sequence[SwitchCable], source: str) -> Iterator[SwitchFault]:
    by_name = {name: switch for switch in topology.switches for name in _spellings(switch)}

    def seen_as(place: SwitchPlace) -> SwitchPlace | None:
        found = next((by_name[name] for name in _spellings(place) if name in by_name), None)
        return found and SwitchPlace(found.switch, port_key(place.port or ""), found.guid)

    far_ends = {near: far for cable in topology.cables for near, far in (cable, cable[::-1])}
    absent: defaultdict[SwitchPlace, list[SwitchPlace]] = defaultdict(list)
    crossed: dict[SwitchPlace, str] = {}
    for cable in expected:
        near, far = map(seen_as, cable)
        if near is None or far is None:
            for place, other in (cable, cable[::-1]):
                if not seen_as(place):
                    absent[whole(place)].append(other)
        elif taken := [end for end in (near, far) if far_ends.get(end) not in (None, near, far)]:
            crossed[taken[0]] = f"{taken[0]} goes to {far_ends[taken[0]]}, but {source} has {near} to {far}"
        elif near not in far_ends:
            yield SwitchFault(DOWN, f"{near} to {far} is in {source}, and has no link", (near, far))
    for switch, others in absent.items():
        if seen := [other for other in others if seen_as(other)]:  # Otherwise it is in a fabric of its own.
            message = f"{switch} is not in the fabric, though {source} links it to {_names(seen)}"
            yield SwitchFault(DOWN, message, (switch,), suspected=True)
    # Between runs a cable may be moved at will. Only the plan says where it belongs.
    if crossed and source == _PLAN:
        yield SwitchFault("miscabled-rail", "; ".join(crossed.values()), tuple(crossed))


def _spellings(switch: SwitchPlace) -> list[Hashable]:
    """The GUID first. A switch that was replaced has a new one, and may keep its name."""
    return [name for name in (switch.guid, switch_key(switch.switch)) if name]


def _too_few(topology: Topology, declared: int | None, told: Sequence[SwitchPlace]) -> Iterator[SwitchFault]:
    explained = {name for place in told for name in _spellings(place)}
    if declared is None or any(whole(place) not in topology.switches for place in told):
        return
    short = {
        leaf: count
        for leaf in topology.leaves
        if (count := topology.uplink_count(leaf)) < declared and explained.isdisjoint(_spellings(leaf))
    }
    if len(short) > 1 and len(short) == len(topology.leaves):
        message = (
            f"every leaf has fewer uplinks than the {declared} of fabric.uplinks, and none over "
            f"{max(short.values())}, as when a spine is dead"
        )
        yield SwitchFault(DOWN, message, tuple(short), suspected=True)
        return
    whole_leaves = [topology.uplinks[leaf] for leaf in topology.leaves if leaf not in short]
    for leaf, count in short.items():
        own = topology.uplinks.get(leaf, Counter())
        like = next((other for other in whole_leaves if own.keys() & other.keys()), Counter())
        spines = tuple(like - own)
        message = f"{leaf} has {count} uplinks, and fabric.uplinks is {declared}"
        message += f"; it has fewer to {_names(spines)} than a whole leaf has" if spines else ""
        yield SwitchFault(DOWN, message, (leaf, *spines), suspected=True)


def _names(switches: Collection[SwitchPlace]) -> str:
    return fold({switch.switch for switch in switches})
