"""Where a run stands: its counts, its marks, and whether anyone may sign it."""

from collections import Counter
from dataclasses import dataclass

from railcheck.report.history import dated, evidence_dates
from railcheck.report.results import Results
from railcheck.report.text import counted, quantity, ranges

OUTCOME_WORDS = {
    "passed": "passed",
    "failed": "failed",
    "not_checked": "not checked",
    "waived": "waived",
    "not_applicable": "not applicable",
}
_LOOSE_MARKS = {
    "exclusion": "EXCLUSIONS",
    "waiver": "WAIVERS",
    "out_of_scope": "OUT-OF-SCOPE",
    "not_made": "NOT-MADE",
    "limit": "LOOSE-LIMITS",
    "loosened": "LOOSENED",
    "uplinks": "UNEVEN-UPLINKS",
}


@dataclass(frozen=True, slots=True)
class Signature:
    heading: str
    statements: list[str]
    withheld: bool = False


def outcomes(results: Results) -> Counter[str]:
    return Counter(check.outcome for check in results.checks)


def counts_in_words(results: Results) -> str:
    counts = outcomes(results)
    words = [f"{counts[outcome]:,} {word}" for outcome, word in OUTCOME_WORDS.items() if counts[outcome]]
    return ", ".join(words) or "no checks"


def node_groups(results: Results) -> list[tuple[tuple[str, str], str]]:
    """Each verdict and reason with its nodes, the worst first."""
    order = ("rejected", "incomplete", "not_tested", "excluded", "accepted")
    nodes: dict[tuple[str, str], list[str]] = {}
    for name, own in sorted(results.node_verdicts.items(), key=lambda node: order.index(node[1].verdict)):
        nodes.setdefault((own.verdict, own.reason), []).append(name)
    return [(told, ranges(names)) for told, names in nodes.items()]


def marks(results: Results) -> dict[str, str]:
    """What qualifies the verdict, each with its explanation."""
    found = {}
    if results.simulated:
        found["SIMULATED"] = "No real hardware was tested."
    if results.partial:
        found["PARTIAL"] = (
            " ".join(results.partial_reasons) or f"It was run with {results.coverage.selection}."
        )
    if results.interrupted:
        found["INTERRUPTED"] = f"The run ended early: {results.interrupted.rstrip('.')}."
    return found


def loose_marks(results: Results) -> dict[str, list[str]]:
    """The loose terms, under a mark for each kind."""
    found: dict[str, list[str]] = {}
    for term in results.loose_terms:
        found.setdefault(_LOOSE_MARKS[term.kind], []).append(term.text)
    return found


def all_marks(results: Results) -> list[str]:
    return [*marks(results), *loose_marks(results)]


def notices(results: Results) -> list[str]:
    """How this run leans on others, and what it could show of a cluster that was not whole."""
    sentences = []
    if len(results.history) > 1:
        before = results.history[-2]
        whence = f"{dated(before)}, which was {before.verdict or 'not finished'}"
        sentences.append(
            f"Rejudged from {whence}: its stored evidence was judged again, and nothing was measured."
            if results.rejudged_from
            else f"Resumed from {whence}."
        )
    sentences += filter(None, [evidence_dates(results)])
    sentences += _unfinished(results)
    if results.newer_checks:
        sentences.append(f"Newer than that run, and so not made: {', '.join(results.newer_checks)}.")
    if results.baseline:
        sentences.append(f"Also judged against the baseline {results.baseline}.")
    return sentences + _reduced_jobs(results)


def _unfinished(results: Results) -> list[str]:
    if not results.resume_command:
        return []
    missing = Counter(check.suite for check in results.checks if check.cause == "not-run")
    told = ", ".join(f"{counted(count, 'check')} of the {suite} suite" for suite, count in missing.items())
    none_ran = " No benchmark ran." * (not results.measurements)
    return [*[f"It did not reach {told}.{none_ran}"] * bool(told), f"To go on: `{results.resume_command}`"]


def _reduced_jobs(results: Results) -> list[str]:
    figures: dict[int, list[str]] = {}
    for job in results.reduced_jobs:
        figure = f"{job.title} {quantity(job.value, job.unit) or 'gave no result'}"
        figures.setdefault(len(job.subjects), []).append(figure if job.ok else f"{figure} (failed)")
    return [
        f"Cluster-wide jobs on {count:,} of {len(results.nodes):,} nodes: {', '.join(each)}."
        for count, each in figures.items()
    ]


def signature(results: Results) -> Signature:
    counts = outcomes(results)
    unmade = f"{counted(counts['not_checked'], 'check')} could not be made"
    reasons = []
    if results.simulated:
        reasons.append("This run was simulated, and says nothing about real hardware.")
    if results.interrupted:
        reasons.append("This run was interrupted. Finish it with --resume.")
    if results.verdict == "incomplete":
        why = unmade if counts["not_checked"] else "no check passed"
        reasons.append(f"This run is incomplete: {why}.")
    if reasons:
        return Signature("Signature withheld", reasons, withheld=True)

    terms = [
        *(_scope(results) if results.partial else ()),
        *(
            f"{mark.capitalize().replace('-', ' ')}: {each}"
            for mark, texts in loose_marks(results).items()
            for each in texts
        ),
        *notices(results),
    ]
    if results.verdict == "rejected":
        statements = [
            f"{results.cluster} is not accepted: {counted(counts['failed'], 'check')} failed. "
            "Signing acknowledges receipt of the findings, and nothing more."
        ]
        if counts["not_checked"]:
            statements.append(f"Also, {unmade}, so there may be more faults than are listed.")
        return Signature("Record of rejection", statements + terms)

    waived = [f"This includes {counted(counts['waived'], 'waived check')}."] if counts["waived"] else []
    if results.partial:
        statement = f"The checks selected were met. This is not an acceptance of all of {results.cluster}."
        return Signature("Return to service", [statement, *waived, *terms])
    share = f"{len(results.nodes):,} of {results.coverage.nodes.declared:,} nodes of {results.cluster} are"
    accepted = share if results.excluded else f"{results.cluster} is"
    statement = f"{accepted} accepted, under the limits, waivers and scope in this report."
    return Signature("Acceptance", [statement, *waived, *terms])


def _scope(results: Results) -> list[str]:
    nodes = ranges(node.name for node in results.nodes if node.tested)
    suites = ", ".join(dict.fromkeys(check.suite for check in results.checks))
    return [*results.partial_reasons, f"It covers only these. Nodes: {nodes}. Suites: {suites}."]
