"""Findings in the making: one lead per cause and part, to which checks and evidence are added."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from railcheck.diagnose.causes import CAUSES, Cause
from railcheck.diagnose.causes.cause import Effect
from railcheck.judge.facts import Fleet
from railcheck.judge.subject import Subject

_SITE_ADVICE = "Read the check's message and its attached output."


@dataclass(eq=False)
class Lead:
    cause_id: str
    confirmed: bool = False
    subjects: dict[Subject, None] = field(default_factory=dict)
    switches: dict[str, None] = field(default_factory=dict)
    rails: dict[int, None] = field(default_factory=dict)
    checks: dict[str, None] = field(default_factory=dict)
    seen: defaultdict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))
    """Each observation, with the nodes that it was made on."""
    advice: str | None = None

    @property
    def cause(self) -> Cause:
        """A site's own check may name a cause that the catalogue lacks."""
        return CAUSES.get(self.cause_id) or Cause(self.cause_id, "configuration", "node", _SITE_ADVICE)

    def observe(self, text: str, node: str = "") -> None:
        self.seen[text].update({node: None} if node else {})

    def absorb(self, other: "Lead") -> None:
        self.subjects |= other.subjects
        self.checks |= other.checks
        for text, nodes in other.seen.items():
            self.seen[text] |= nodes


class Leads:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._by_key: dict[Hashable, Lead] = {}
        self._by_subject: defaultdict[Subject, dict[Lead, None]] = defaultdict(dict)

    def __iter__(self) -> Iterator[Lead]:
        return iter(list(dict.fromkeys(self._by_key.values())))

    def about(self, cause_id: str, subject: Subject, *, confirmed: bool, topic: str = "") -> Lead:
        """Hardware has a lead for each part. A setting has one for all the places where it is wrong."""
        cause = Lead(cause_id).cause
        key = self._part(cause, subject) if cause.kind == "hardware" else (cause_id, topic, confirmed)
        lead = self.keyed(key, cause_id, [subject])
        lead.confirmed |= confirmed
        return lead

    def keyed(self, key: Hashable, cause_id: str, subjects: Iterable[Subject] = ()) -> Lead:
        lead = self._by_key.get(key) or self._by_key.setdefault(key, Lead(cause_id))
        for subject in subjects:
            lead.subjects[subject] = None
            self._by_subject[subject][lead] = None
        return lead

    def breaking(self, effect: Effect, subject: Subject) -> list[Lead]:
        """The leads on exactly this subject whose cause is enough to fail such a benchmark."""
        return [lead for lead in self._by_subject.get(subject, ()) if effect in lead.cause.breaks]

    def on(self, subject: Subject) -> list[Lead]:
        return list(self._by_subject.get(subject, ()))

    def merge(self, into: Lead, other: Lead) -> None:
        if other is into:
            return
        into.absorb(other)
        self._by_key = {key: into if lead is other else lead for key, lead in self._by_key.items()}
        for subject in other.subjects:
            self._by_subject[subject].pop(other, None)
            self._by_subject[subject][into] = None

    def _part(self, cause: Cause, subject: Subject) -> Hashable:
        if cause.part == "hca" and subject.hca:
            return "card", subject.node, card_of(self._fleet, subject)
        return cause.part if subject.hca or subject.gpu is not None else cause.title, subject


def card_of(fleet: Fleet, subject: Subject) -> str:
    """Equal for the ports of one card."""
    port = fleet.node(subject.node).port(subject.hca or "")
    return port.pci.rpartition(".")[0] if port.pci else port.spec.card or port.spec.hca
