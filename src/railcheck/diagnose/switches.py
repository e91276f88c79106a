"""Leads on switches and on the links between them."""

from collections.abc import Iterable, Iterator

from railcheck.diagnose.leads import Lead, Leads
from railcheck.diagnose.results import Check
from railcheck.inventory.switch_names import switch_key
from railcheck.judge.switch_fault import SwitchFault
from railcheck.measure.readiness import Readiness

_OF_A_PATH = ("congestion", "fabric-routing-collision", "link-slow", "leaf-slow", "incast-slow")
"""What a bad uplink makes of the transfers that cross it, as long as none of these is confirmed."""
_SETTINGS = ("ecn-off", "roce-flow-control-off")
"""Of a switch. They show only when a port is congested, and so explain nothing else."""


def add_switch_faults(leads: Leads, checks: Iterable[Check]) -> None:
    for check, fault in _faults(checks):
        if not fault.from_load:
            _tell(_lead_for(leads, fault), check, fault)


def join_switch_symptoms(leads: Leads, checks: Iterable[Check], readiness: Readiness) -> None:
    """Call it once the transfers have their leads. Of two on one leaf, the one that says more stays."""
    for check, fault in _faults(checks):
        if fault.from_load:
            names = {switch_key(place.switch) for place in fault.places}
            on_switches = (
                lead for lead in leads if lead.cause_id not in _SETTINGS and names & lead.named_switches
            )
            _tell(next(on_switches, None) or _lead_for(leads, fault), check, fault)
    roots = [lead for lead in leads if lead.places and lead.cause_id not in _SETTINGS]
    for lead in leads if roots else ():
        if lead.cause_id in _OF_A_PATH and not (lead.confirmed or lead.places):
            leaves = lead.named_switches or set(_leaves_of(lead, readiness))
            if root := next((each for each in roots if leaves & each.named_switches), None):
                root.checks |= lead.checks
                leads.drop(lead)


def _faults(checks: Iterable[Check]) -> Iterator[tuple[Check, SwitchFault]]:
    return ((check, fault) for check in checks for fault in check.switch_faults)


def _lead_for(leads: Leads, fault: SwitchFault) -> Lead:
    if fault.at:
        return leads.about(fault.cause, fault.at, confirmed=not fault.suspected)
    is_link = all(place.port for place in fault.places)
    # A link that is slow and counts errors is one bad cable.
    lead = leads.keyed(("switches", frozenset(fault.places), is_link or fault.cause), fault.cause)
    lead.places |= dict.fromkeys(fault.places)
    lead.confirmed |= not fault.suspected
    return lead


def _tell(lead: Lead, check: Check, fault: SwitchFault) -> None:
    lead.observe(fault.message)
    lead.checks[check.id] = None


def _leaves_of(lead: Lead, readiness: Readiness) -> Iterator[str]:
    for subject in lead.subjects:
        labels = [port.label for port in readiness.fleet.node(subject.node).ports]
        if subject.hca and (leaf := readiness.leaf((subject.node, labels.index(subject.hca)))):
            yield leaf
