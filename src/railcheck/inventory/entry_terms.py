"""The profile, fabric, expectations and limits that hold for one entry under `nodes`."""

from dataclasses import dataclass

from railcheck.inventory.bounds import MAX_HCAS
from railcheck.inventory.defaults import as_written_for, limit_sources, with_profile
from railcheck.inventory.model import Platform, PortSpec
from railcheck.inventory.ports import fabric_ports
from railcheck.inventory.problems import KeyPath, Problems
from railcheck.inventory.schema import Document


def written_at(written: Document, index: int | None, section: str, key: str) -> KeyPath:
    """Under the entry with this index, or else at the top."""
    if index is not None and (own := getattr(written.nodes[index], section)) and key in own.model_fields_set:
        return "nodes", index, section, key
    return section, key


@dataclass(frozen=True)
class EntryTerms:
    document: Document
    ports: list[PortSpec]
    own_platform: Platform | None
    written: Document
    problems: Problems

    @classmethod
    def of_cluster(cls, written: Document, problems: Problems) -> "EntryTerms":
        document = with_profile(written)
        return cls(document, _ports(document, None, problems), None, written, problems)

    def for_entry(self, index: int) -> "EntryTerms":
        written, problems, entry = self.written, self.problems, self.written.nodes[index]
        if not (entry.profile or entry.fabric or entry.expect or entry.limits):
            return self
        given, shared = as_written_for(entry, written), self.document
        document = with_profile(given)
        ports = self.ports if document.fabric == shared.fabric else _ports(document, index, problems)
        lines = {
            key: problems.line_of(written_at(written, index, "limits", key))
            for key in given.limits.model_fields_set
        }
        platform = Platform(
            document.profile, document.fabric, document.limits, limit_sources(document, lines)
        )
        is_usual = all(
            getattr(document, key) == getattr(shared, key) for key in ("profile", "fabric", "limits")
        )
        return EntryTerms(
            document, ports, None if is_usual and not entry.limits else platform, written, problems
        )


def _ports(document: Document, index: int | None, problems: Problems) -> list[PortSpec]:
    fabric = document.fabric
    if len(fabric.rails) + len(fabric.other_hcas) > MAX_HCAS:
        key = written_at(document, index, "fabric", "rails")[:-1]
        problems.stop(key, f"more than {MAX_HCAS} HCA ports. List those of one node, not of all.")
    return fabric_ports(fabric, lambda group: written_at(document, index, "fabric", group), problems)
