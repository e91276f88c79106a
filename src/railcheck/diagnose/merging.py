"""Join leads that have one cause between them."""

from collections import defaultdict
from collections.abc import Iterable

from railcheck.diagnose.leads import Lead, Leads
from railcheck.inventory.switch_names import port_key, switch_key
from railcheck.judge.benchmark import PortPairs, subjects_of
from railcheck.judge.facts import Fleet, Port
from railcheck.judge.facts.caching import if_known
from railcheck.judge.subject import Subject
from railcheck.measure.judged_run import JudgedRun

_LOSSES = ("roce-flow-control-off", "packets-lost")
_SYMPTOMS = ("rail-unreachable", "mtu-path-too-small", "lldp-no-neighbour", "gid-index-wrong", *_LOSSES)
"""Causes that another fault on the same port would also bring about."""

_ONLY_SLOW = ("pcie-downtrain", "link-rate-below-design", "dirty-optics", "link-errors")
"""They can cost packets under load, but silence neither a ping nor LLDP."""
_FEWEST_FOR_FLEET_WIDE = 4
_FLEET_WIDE_SHARE = 0.9


def join_crossed_cables(leads: Leads, fleet: Fleet) -> None:
    miscabled = {
        fleet.node(subject.node).port(subject.hca): lead
        for lead in leads
        if lead.cause_id == "miscabled-rail"
        for subject in lead.subjects
        if subject.hca
    }
    planned = {_place(p.spec.cable.switch, p.spec.cable.port): p for p in miscabled if p.spec.cable}
    for port, lead in miscabled.items():
        if port.spec.cable:
            other = _in_place_of(port, planned)
            crossed = other is not None and _in_place_of(other, planned) is port
        else:  # Without a plan, a node's only two strays are taken to be each other's.
            strays = [each for each in port.node.ports if each in miscabled and each is not port]
            other, crossed = next(iter(strays), None), len(strays) == 1
        if other and crossed and not miscabled[other].advice:
            leads.merge(lead, miscabled[other])
            lead.advice = f"Swap the cables of {port.subject} and {other.subject}."


def _place(switch: str, port: str) -> tuple[str, str]:
    return switch_key(switch), port_key(port)


def _in_place_of(port: Port, planned: dict[tuple[str, str], Port]) -> Port | None:
    """The port that the plan puts where this one is seen."""
    if neighbour := if_known(lambda: port.neighbour):
        by_name = planned.get(_place(neighbour.switch_or_id, neighbour.port))
        return by_name or planned.get(_place(neighbour.chassis_id, neighbour.port))
    return None


def join_symptoms(leads: Leads) -> None:
    for lead in leads:
        # PFC that is read to be off is a setting, where mere losses are a symptom.
        if lead.cause_id in _SYMPTOMS and not (lead.cause_id in _LOSSES and lead.confirmed):
            _join(leads, lead, {each: [each, Subject(each.node)] for each in lead.subjects}, keep=True)


def join_losses(leads: Leads, judged: JudgedRun) -> None:
    """A port loses packets when its partner is faulty, and is then no finding of its own."""
    for lead in leads:
        if lead.cause_id in _LOSSES and not lead.confirmed:
            partners: dict[Subject, list[Subject]] = {subject: [] for subject in lead.subjects}
            for request in judged.measured(PortPairs):
                pair = subjects_of(judged.inventory, request)
                for subject in partners.keys() & pair:
                    partners[subject] += pair
            _join(leads, lead, partners, keep=False)


def _join(leads: Leads, lead: Lead, near: dict[Subject, list[Subject]], *, keep: bool) -> None:
    """If each of the lead's subjects has another cause near it, its checks go to those causes."""
    roots = [_root(leads, lead, subjects) for subjects in near.values()]
    if roots and all(roots):
        for root in filter(None, roots):
            root.checks |= lead.checks
            if keep and len(set(roots)) == 1:
                root.absorb(lead)
        leads.drop(lead)


def _root(leads: Leads, symptom: Lead, subjects: Iterable[Subject]) -> Lead | None:
    found = (lead for subject in subjects for lead in leads.breaking("rdma", subject) if lead is not symptom)
    unable = set(_SYMPTOMS) - set(_LOSSES) if symptom.cause_id in _LOSSES else {*_SYMPTOMS, *_ONLY_SLOW}
    return next((lead for lead in found if lead.cause_id not in unable), None)


def fleet_wide(leads: list[Lead], node_count: int) -> list[Lead]:
    """The same hardware fault on nearly every node is more likely one wrong setting or expectation."""
    by_cause: defaultdict[str, list[Lead]] = defaultdict(list)
    for lead in leads:
        by_cause[lead.cause_id if lead.cause.kind == "hardware" and lead.subjects else ""].append(lead)
    kept = by_cause.pop("", [])
    for cause, same in by_cause.items():
        nodes = {subject.node for lead in same for subject in lead.subjects}
        if min(len(same), len(nodes)) < _FEWEST_FOR_FLEET_WIDE or len(nodes) < node_count * _FLEET_WIDE_SHARE:
            kept += same
            continue
        whole = Lead(cause)
        for lead in same:
            whole.absorb(lead)
        whole.advice = (
            f"Nearly every node has this, so check the inventory and BIOS first. {whole.cause.advice}"
        )
        kept.append(whole)
    return kept
