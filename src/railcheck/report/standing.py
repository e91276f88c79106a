"""Where a run stands: its counts, its marks, and whether anyone may sign it."""

from collections import Counter
from dataclasses import dataclass

from railcheck.report.results import Results
from railcheck.report.text import counted, ranges

OUTCOME_WORDS = {
    "passed": "passed",
    "failed": "failed",
    "not_checked": "not checked",
    "waived": "waived",
    "not_applicable": "not applicable",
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


def marks(results: Results) -> dict[str, str]:
    """What qualifies the verdict, each with its explanation."""
    found = {}
    if results.simulated:
        found["SIMULATED"] = "No real hardware was tested."
    if results.partial:
        checks, selection = results.coverage.checks, results.coverage.selection
        share = f"{checks.measured:,} of the inventory's {checks.declared:,} checks were selected"
        if checks.measured == checks.declared:  # With --nodes, the other nodes' checks are never made up.
            tested = sum(node.tested for node in results.nodes)
            share = f"{tested:,} of the inventory's {len(results.nodes):,} nodes were tested"
        found["PARTIAL"] = f"{share} ({selection})." if selection else f"{share}."
    if results.interrupted:
        found["INTERRUPTED"] = f"The run ended early: {results.interrupted.rstrip('.')}."
    return found


def notices(results: Results) -> list[str]:
    """How this run leans on others."""
    sentences = (
        (
            "Rejudged from {}: its stored evidence was judged again, and nothing was measured.",
            "rejudged_from",
        ),
        ("Resumed from {}: what was not measured again comes from that run.", "resumed_from"),
        ("Also judged against the baseline {}.", "baseline"),
    )
    return [text.format(run) for text, field in sentences if (run := getattr(results, field))]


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

    scope = [_scope(results)] if results.partial else []
    if results.verdict == "rejected":
        statements = [
            f"{results.cluster} is not accepted: {counted(counts['failed'], 'check')} failed. "
            "Signing acknowledges receipt of the findings, and nothing more."
        ]
        if counts["not_checked"]:
            statements.append(f"Also, {unmade}, so there may be more faults than are listed.")
        return Signature("Record of rejection", statements + scope)

    waived = [f"This includes {counted(counts['waived'], 'waived check')}."] if counts["waived"] else []
    if results.partial:
        statement = f"The checks selected were met. This is not an acceptance of all of {results.cluster}."
        return Signature("Return to service", [statement, *scope, *waived])
    statement = f"{results.cluster} is accepted, under the limits, waivers and scope in this report."
    return Signature("Acceptance", [statement, *waived])


def _scope(results: Results) -> str:
    coverage = results.coverage
    nodes = ranges(node.name for node in results.nodes if node.tested)
    suites = ", ".join(dict.fromkeys(check.suite for check in results.checks))
    selection = f", selected with {coverage.selection}" if coverage.selection else ""
    return (
        f"It covers only {coverage.checks.measured:,} of {coverage.checks.declared:,} checks{selection}. "
        f"Nodes: {nodes}. Suites: {suites}."
    )
