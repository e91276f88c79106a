"""What was changed between two runs: software, firmware, cabling, and parts by their serials."""

from collections.abc import Iterator
from dataclasses import dataclass

from railcheck.diagnose.results import Part
from railcheck.judge.subject import Subject
from railcheck.report import text
from railcheck.report.results import NodeSummary, Results


@dataclass(frozen=True, slots=True)
class Change:
    what: str
    old: str
    new: str
    subjects: list[Subject]


def changes(old: Results, new: Results) -> list[Change]:
    before, after = ({node.name: node for node in run.nodes} for run in (old, new))
    found: dict[tuple[str, str, str], list[Subject]] = {}
    for name in before | after:
        if name not in after:
            found.setdefault(("Node", "in the inventory", "removed"), []).append(Subject(name))
        elif name not in before:
            found.setdefault(("Node", "absent", "added"), []).append(Subject(name))
        else:
            was = dict(_facts(before[name]))
            for (what, subject), now in _facts(after[name]):
                # What one run could not read has not changed, for all that we know.
                if now and (then := was.get((what, subject))) and then != now:
                    found.setdefault((what, then, now), []).append(subject)
    return [Change(*key, subjects) for key, subjects in found.items()]


def _facts(node: NodeSummary) -> Iterator[tuple[tuple[str, Subject], str | None]]:
    for name, version in node.software.items():
        yield (name, Subject(node.name)), version
    for part in node.parts:
        kind, subject = text.PART_TYPES[part.type], Subject(node.name, part.hca, part.gpu)
        yield (f"{kind} replaced", subject), _serial(part)
        yield (f"{kind} firmware", subject), part.firmware
        yield ("Cable replaced", subject), part.cable_serial
        yield ("Cabling", subject), part.switch and f"{part.switch} {part.switch_port or ''}".rstrip()


def _serial(part: Part) -> str | None:
    return part.serial or (part.chassis_serial if part.type == "node" else None)
