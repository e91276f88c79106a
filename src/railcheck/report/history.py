"""How a run builds on earlier ones: what each found and measured, and how old the evidence is."""

from collections import Counter
from collections.abc import Container, Sequence
from datetime import timezone

from railcheck.diagnose.results import Check, Finding
from railcheck.judge.subject import Subject
from railcheck.measure.history import PastRun, last_to_measure
from railcheck.report import text
from railcheck.report.results import Results


def dated(run: PastRun) -> str:
    return f"{run.name} of {run.started.astimezone(timezone.utc):%Y-%m-%d}"


def completed(run: PastRun, results: Results) -> PastRun:
    """The run's entry, with what it found and measured."""
    own = [each for each in results.measurements if each.run is None and run.kind != "rejudge"]
    findings = [
        f"{found.headline}, carried over from {found.last_seen}" if found.last_seen else found.headline
        for found in results.findings
    ]
    update = {
        "verdict": results.verdict,
        "interrupted": bool(results.interrupted),
        "findings": [*findings, *(f"Waived: {found.headline}" for found in results.waived_findings)],
        "measured": len(own),
        "measured_nodes": text.ranges(subject.node for each in own for subject in each.subjects),
    }
    return run.model_copy(update=update)


def history_of(results: Results, name: str) -> list[PastRun]:
    """Up to and with the run itself. The first release kept none, and named only the run before."""
    if results.history:
        return results.history
    this = completed(PastRun(name=name, started=results.started), results)
    first_taken = min([results.started, *(each.started for each in results.measurements if each.started)])
    if results.rejudged_from:
        this = this.model_copy(update={"kind": "rejudge", "measured": 0, "measured_nodes": ""})
    elif results.resumed_from:
        this = this.model_copy(update={"kind": "resume"})
    before = results.resumed_from or results.rejudged_from
    return [PastRun(name=before, started=first_taken), this] if before else [this]


def mark_carried_over(
    findings: Sequence[Finding], checks: Sequence[Check], history: Sequence[PastRun]
) -> None:
    """A repair may leave no trace on the node, so a fault that was not seen again today is said to be old."""
    failed = {check.id: check for check in checks if check.outcome in ("failed", "waived")}
    passed = {(check.name, each) for check in checks if check.outcome == "passed" for each in check.subjects}
    for finding in findings:
        own = [failed[test_id] for test_id in finding.checks if test_id in failed]
        sources = {check.carried_from for check in own if check.carried_from}
        if not sources or any(_shows_again(finding, check, passed) for check in own):
            continue
        if run := next((run for run in reversed(history) if finding.headline in run.findings), None):
            whence = f"Found by {dated(run)}, whose folder has any RMA bundle"
        else:
            run = next(run for run in reversed(history) if dated(run) in sources)
            if run.verdict is None or run.interrupted:  # This run only finishes its work.
                continue
            whence = f"It rests on measurements of {dated(run)}, which are too old for an RMA bundle"
        finding.last_seen = dated(run)
        finding.evidence.append(
            f"{whence}. The nodes show no repair since, so the measurements were carried over: "
            "to repeat them, name the nodes with --nodes"
        )


def _shows_again(finding: Finding, check: Check, passed: Container[tuple[str, Subject]]) -> bool:
    """A job or a transfer with a bad partner may fail today for another reason than the old one."""
    if check.carried_from:
        return False
    if len(check.subjects) < 2:
        return True
    blamed = {(part.node, part.hca) for part in finding.parts}
    if check.at:
        return not blamed.isdisjoint({(check.at.node, check.at.hca), (check.at.node, None)})
    partners = (each for each in check.subjects if (each.node, each.hca) not in blamed)
    return any(each.hca and (check.name, each) in passed for each in partners)


def evidence_dates(results: Results) -> str | None:
    """Which runs took the measurements that are judged. None if this one took them all."""
    if len(results.history) < 2:
        return None
    latest = last_to_measure(results.history)
    judged = (each for each in results.measurements if each.purpose != "earlier")
    counts = Counter(latest if each.run is None else each.run for each in judged)
    runs = [*map(dated, results.history[:-1]), "this run"]
    taken = [f"{text.counted(counts[place], 'measurement')} from {runs[place]}" for place in sorted(counts)]
    return f"Evidence: {', '.join([*taken, f'the facts from {runs[latest]}'])}."
