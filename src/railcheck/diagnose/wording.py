"""Turn a lead into a finding that a person can act on."""

import shlex
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from railcheck.diagnose.disruptive import DISABLE_PORT, explanation
from railcheck.diagnose.leads import Lead
from railcheck.diagnose.parts import part_of, switch_part
from railcheck.diagnose.results import Finding, Part
from railcheck.inventory.model import Inventory
from railcheck.inventory.ranges import fold
from railcheck.inventory.switch_names import switch_key
from railcheck.judge.facts import Fleet
from railcheck.judge.facts.caching import if_known
from railcheck.judge.subject import Subject
from railcheck.judge.switch_fault import SwitchPlace

_MOST_OBSERVATIONS = 8
_MOST_PARTS_WITH_COMMANDS = 4
_LEFT_IN_SERVICE = ("miscabled-rail",)


def finding_from(lead: Lead, fleet: Fleet, *, anything_failed: bool) -> Finding:
    cause, rails = lead.cause, [_hca_on(rail, fleet.inventory) for rail in lead.rails]
    parts = [part_of(fleet, subject, cable=cause.part == "cable") for subject in lead.subjects]
    parts += [Part(type="rail", hca=hca) for hca in rails]
    parts += [_domain_part(domain, fleet.inventory) for domain in lead.nvlink_domains]
    parts += [
        Part(type="switch", switch=switch, guid=_id_of(switch, lead, fleet)) for switch in lead.switches
    ]
    parts += map(switch_part, lead.places)
    places = [f"rail {fold(rails)}"] if rails else []
    places += [f"NVLink domain {domain}" for domain in lead.nvlink_domains]
    places += [f"switch {fold(lead.switches)}"] if lead.switches else []
    places += [_switch_places(list(lead.places))] if lead.places else []
    return Finding(
        cause=lead.cause_id,
        # `setup` means that a test could not run, which a failed one did.
        kind="configuration" if lead.cause_id == "unexplained" and anything_failed else cause.kind,
        certainty="confirmed" if lead.confirmed else "suspected",
        title=cause.title,
        where="; ".join([*places, *_folded(lead.subjects)]) or "the cluster",
        parts=parts,
        evidence=_evidence(lead),
        advice=lead.advice or cause.advice,
        commands=_commands(lead, parts[:_MOST_PARTS_WITH_COMMANDS], fleet),
        checks=list(lead.checks),
        ruled_out=lead.ruled_out,
        not_ruled_out=lead.not_ruled_out,
    )


def _hca_on(number: int, inventory: Inventory) -> str:
    """By the fabric's name for it, or else by that of the first node that has one."""
    fabric = inventory.document.fabric
    shared = [each.hca for each in (*fabric.rails, *fabric.other_hcas)]
    own = ([port.hca for port in node.ports] for node in inventory.nodes.values())
    return next(hcas[number] for hcas in (shared, *own) if number < len(hcas))


def _id_of(switch: str, lead: Lead, fleet: Fleet) -> str | None:
    """Its GUID or chassis id, as a port that was read for the lead sees it."""
    ports = (fleet.node(each.node).port(each.hca) for each in lead.also_read if each.hca)
    heard = filter(None, (if_known(partial(getattr, port, "neighbour")) for port in ports))
    return next((each.chassis_id for each in heard if switch_key(each.switch_or_id) == switch), None)


def _domain_part(domain: str, inventory: Inventory) -> Part:
    rack = inventory.nodes[inventory.nvlink_domains[domain][0]].rack
    return Part(type="nvlink_domain", nvlink_domain=domain, rack=rack)


def _switch_places(places: list[SwitchPlace]) -> str:
    if all(place.port for place in places):
        return (" to " if len(places) == 2 else ", ").join(map(str, places))
    return f"switch {fold(place.switch for place in places)}"


def _folded(subjects: Iterable[Subject]) -> list[str]:
    nodes_by_part: defaultdict[str, list[str]] = defaultdict(list)
    for subject in subjects:
        nodes_by_part[str(subject).removeprefix(subject.node).strip()].append(subject.node)
    parts_by_nodes: defaultdict[str, list[str]] = defaultdict(list)
    for part, nodes in nodes_by_part.items():
        parts_by_nodes[fold(nodes)].append(part)
    return [f"{nodes} {', '.join(filter(None, parts))}".strip() for nodes, parts in parts_by_nodes.items()]


def _evidence(lead: Lead) -> list[str]:
    several = len({subject.node for subject in lead.subjects}) > 1
    lines = [f"{fold(nodes)}: {text}" if several and nodes else text for text, nodes in lead.seen.items()]
    if len(lines) > _MOST_OBSERVATIONS:
        return [
            *lines[: _MOST_OBSERVATIONS - 1],
            f"and {len(lines) - _MOST_OBSERVATIONS + 1} more like these",
        ]
    return lines


def _commands(lead: Lead, parts: list[Part], fleet: Fleet) -> list[str]:
    commands = []
    for part in (part for part in parts if part.node):
        values = _values(part, fleet)
        is_harmful = (
            lead.cause.kind == "hardware" and lead.confirmed and lead.cause_id not in _LEFT_IN_SERVICE
        )
        # Before any reset, which brings the port back.
        for template in (*[DISABLE_PORT] * is_harmful, *lead.cause.commands):
            with suppress(KeyError):  # Half a command is worse than none.
                why = explanation(template).format(**values)
                commands.append(f"{template.format(**values)}  # on {part.node}, as root{why}")
    return list(dict.fromkeys(commands))


def _values(part: Part, fleet: Fleet) -> dict[str, str]:
    mtu = fleet.node(part.node or "").fabric.mtu
    known = {"pci": part.pci, "netdev": part.netdev, "gpu": part.gpu, "mtu": mtu}
    if part.node and part.hca:
        port = fleet.node(part.node).port(part.hca)
        on_infiniband = port.spec.link_layer == "infiniband" and if_known(lambda: port.is_active)
        lid = if_known(lambda: port.lid) if on_infiniband else None
        known |= {"hca": port.spec.hca, "port": port.spec.number, "lid": lid}
        known["mtu_now"] = if_known(lambda: port.netdev.mtu)
        bridges = if_known(lambda: port.node.redirecting_bridges_of(port))
        known["acs_bridge"] = bridges[0] if bridges else None
    return {name: shlex.quote(str(value)) for name, value in known.items() if value is not None}
