"""Findings in the making: one lead per cause and part, to which checks and evidence are added."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from railcheck.diagnose.causes import CAUSES, SITE_CAUSES, Cause
from railcheck.diagnose.causes.cause import Effect
from railcheck.inventory.switch_names import switch_key
from railcheck.judge.facts import Fleet
from railcheck.judge.subject import Subject
from railcheck.judge.switch_fault import SwitchPlace

_SITE_ADVICE = "Read the check's message and its attached output."


def cause_of(cause_id: str) -> Cause:
    """A site's own check may name a cause that the catalogue lacks."""
    return (
        CAUSES.get(cause_id)
        or SITE_CAUSES.get(cause_id)
        or Cause(cause_id, "configuration", "node", _SITE_ADVICE)
    )


@dataclass(eq=False)
class Lead:
    cause_id: str
    confirmed: bool = False
    subjects: dict[Subject, None] = field(default_factory=dict)
    switches: dict[str, None] = field(default_factory=dict)
    places: dict[SwitchPlace, None] = field(default_factory=dict)
    """Switches, or ports of theirs, that a check of the fabric itself has named."""
    rails: dict[int, None] = field(default_factory=dict)
    nvlink_domains: dict[str, None] = field(default_factory=dict)
    checks: dict[str, None] = field(default_factory=dict)
    seen: defaultdict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))
    """Each observation, with the nodes that it was made on."""
    advice: str | None = None
    also_read: dict[Subject, None] = field(default_factory=dict)
    """Beside its subjects, the ports whose settings could have given the symptom."""
    ruled_out: list[str] = field(default_factory=list)
    not_ruled_out: list[str] = field(default_factory=list)
    further_causes: set[str] = field(default_factory=set)
    """Of other faults of the same part."""

    @property
    def breaks(self) -> set[Effect]:
        return {effect for each in (self.cause_id, *self.further_causes) for effect in cause_of(each).breaks}

    @property
    def cause(self) -> Cause:
        return cause_of(self.cause_id)

    @property
    def named_switches(self) -> set[str]:
        return {*self.switches, *(switch_key(place.switch) for place in self.places)}

    def observe(self, text: str, node: str = "") -> None:
        self.seen[text].update({node: None} if node else {})

    def absorb(self, other: "Lead") -> None:
        self.subjects |= other.subjects
        self.checks |= other.checks
        self.also_read |= other.also_read
        for text, nodes in other.seen.items():
            self.seen[text] |= nodes


class Leads:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._by_key: dict[Hashable, Lead] = {}
        self._by_node: defaultdict[str, dict[Lead, None]] = defaultdict(dict)
        self._dropped: set[Lead] = set()

    def __iter__(self) -> Iterator[Lead]:
        return iter([lead for lead in self._by_key.values() if lead not in self._dropped])

    def about(self, cause_id: str, subject: Subject, *, confirmed: bool, topic: str = "") -> Lead:
        """Hardware has a lead for each part. A setting has one for all the places where it is wrong."""
        cause = cause_of(cause_id)
        key = self._part(cause, subject) if cause.kind == "hardware" else (cause_id, topic, confirmed)
        lead = self.keyed(key, cause_id, [subject])
        if confirmed and not lead.confirmed:  # A suspicion must not borrow another fault's proof.
            lead.cause_id, lead.confirmed = cause_id, True
        lead.further_causes.add(cause_id)
        return lead

    def keyed(self, key: Hashable, cause_id: str, subjects: Iterable[Subject] = ()) -> Lead:
        if key not in self._by_key or self._by_key[key] in self._dropped:
            self._by_key[key] = Lead(cause_id)
        lead = self._by_key[key]
        for subject in subjects:
            self.add_subject(lead, subject)
        return lead

    def add_subject(self, lead: Lead, subject: Subject) -> None:
        lead.subjects[subject] = None
        self._by_node[subject.node][lead] = None

    def breaking(self, effect: Effect, subject: Subject) -> list[Lead]:
        """The leads on exactly this subject whose cause is enough to fail such a benchmark."""
        return [lead for lead in self.on(subject) if effect in lead.breaks]

    def on(self, subject: Subject) -> list[Lead]:
        return [lead for lead in self.on_node(subject.node) if subject in lead.subjects]

    def on_node(self, name: str) -> list[Lead]:
        return [lead for lead in self._by_node.get(name, ()) if lead not in self._dropped]

    def merge(self, into: Lead, other: Lead) -> None:
        if other is not into:
            into.absorb(other)
            self.drop(other)
            for subject in other.subjects:
                self._by_node[subject.node][into] = None

    def drop(self, lead: Lead) -> None:
        self._dropped.add(lead)

    def _part(self, cause: Cause, subject: Subject) -> Hashable:
        if cause.part == "hca" and subject.hca:
            return "card", subject.node, card_of(self._fleet, subject)
        if subject.gpu is not None:
            return "gpu", subject
        return cause.part if subject.hca else cause.title, subject


def card_of(fleet: Fleet, subject: Subject) -> str:
    """Equal for the ports of one card."""
    port = fleet.node(subject.node).port(subject.hca or "")
    return port.pci.rpartition(".")[0] if port.pci else port.spec.card or port.spec.hca
