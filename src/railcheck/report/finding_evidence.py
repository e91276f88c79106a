"""What a finding gains from the run: its deciding lines, and what a baseline knows of its part."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from railcheck.diagnose.results import Attachment, Difference, Finding, Part
from railcheck.judge.facts import Node
from railcheck.judge.subject import Subject
from railcheck.measure.judged_run import JudgedRun
from railcheck.report import text
from railcheck.report.compare.changes import Change, changes
from railcheck.report.deciding_lines import decides, has_deciding_lines
from railcheck.report.raw_evidence import AFTER_LOAD, control_for, raw_evidence
from railcheck.report.results import Results
from railcheck.report.run_folder import read_results

FROM_BASELINE = "The part no longer answers, so its identity is from the baseline"
_MOST_FINDINGS, _MOST_LINES, _MOST_DIFFERENCES = 100, 8, 3
_IDENTITY = ("model", "part_number", "serial", "firmware", "slot", "pci", "guid", "mac")
_PLACE = re.compile(r"^/sys/\S*/(?=[^/]+:)|^\[ *[\d.]+\] *|\s+")


def add_to_findings(results: Results, judged: JudgedRun, baseline: Path | None) -> None:
    findings = [*results.findings, *results.waived_findings]
    for finding in findings[:_MOST_FINDINGS]:
        finding.differences = _differences(finding, findings, judged)
    if baseline and findings:
        past = read_results(baseline)
        changed = changes(past, results)
        for finding in findings:
            told = [*_changes_on(finding, changed)][:_MOST_LINES]
            lead = [f"Since the baseline {results.baseline}: {'; '.join(told)}"] if told else []
            known = [part for part in finding.parts if _fill_in(part, past)]
            finding.evidence = [
                *lead,
                *finding.evidence,
                *[f"{FROM_BASELINE} {results.baseline}"] * bool(known),
            ]


def _changes_on(finding: Finding, changed: Sequence[Change]) -> Iterator[str]:
    """On the very part first, and then on its node."""
    parts = {Subject(part.node, part.hca, part.gpu) for part in finding.parts if part.node}
    for places in (parts, {Subject(part.node) for part in parts} - parts):
        for change in changed:
            if own := places.intersection(change.subjects):
                yield f"{change.what} on {text.places(own, 60)}, from {change.old} to {change.new}"


def _fill_in(part: Part, past: Results) -> bool:
    """Whether the part gave no identity, and the baseline has that of the one in its place."""
    if part.serial or part.type not in ("hca", "gpu"):
        return False
    earlier = (each for node in past.nodes if node.name == part.node for each in node.parts)
    same = next(
        (each for each in earlier if (each.hca, each.gpu) == (part.hca, part.gpu) and each.serial), None
    )
    for field in _IDENTITY if same else ():
        setattr(part, field, getattr(part, field) or getattr(same, field))
    return same is not None


def _differences(finding: Finding, findings: Sequence[Finding], judged: JudgedRun) -> list[Difference]:
    if not (name := next((part.node for part in finding.parts if part.node), None)):
        return []
    node = judged.fleet.node(name)
    return differences(
        finding, node, control_for(node, findings, judged.scope.loadable, judged.fleet), judged
    )


def differences(finding: Finding, node: Node, control: Node | None, judged: JudgedRun) -> list[Difference]:
    if node.lost or not has_deciding_lines(finding.cause):
        return []
    healthy = {each.title: each for each in raw_evidence(control, node, finding, judged)} if control else {}
    found: dict[tuple[str, ...], Difference] = {}
    for own in raw_evidence(node, node, finding, judged):
        other = healthy.get(own.title) or healthy.get(own.title.removesuffix(AFTER_LOAD))
        lines, theirs = _deciding(own, finding), _deciding(other, finding) if other else []
        if odd := _lacking(lines, theirs):
            usual = list(dict.fromkeys(_lacking(theirs, lines)))[:_MOST_LINES]
            difference = Difference(
                title=own.title,
                faulty=list(dict.fromkeys(odd))[:_MOST_LINES],
                healthy=usual,
                control=control.name if control else None,
            )
            found.setdefault(tuple(odd), difference)
    return list(found.values())[:_MOST_DIFFERENCES]


def _deciding(output: Attachment, finding: Finding) -> list[str]:
    return [" ".join(line.split())[:300] for line in output.text.splitlines() if decides(finding.cause, line)]


def _lacking(lines: list[str], others: list[str]) -> list[str]:
    """Whatever their paths and times. A line that both have counts as often as one has it more."""
    left = Counter(_PLACE.sub("", line) for line in others)
    found = []
    for line in lines:
        left[key := _PLACE.sub("", line)] -= 1
        found += [line] * (left[key] < 0)
    return found
