"""The closing summary. The verdict comes last, so that it stays on the screen."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from rich.console import Console

from railcheck.diagnose.results import Check, Finding, Part
from railcheck.judge.subject import Subject
from railcheck.report import qualifiers, text
from railcheck.report.check_groups import CheckGroup, finding_numbers, fold_checks, fold_flagged
from railcheck.report.console_lines import Lines
from railcheck.report.results import Results, WaiverUse

_FULL_FINDINGS = 8
_BRIEF_FINDINGS = 20
_MOST_LINES = 20
_MOST_REASONS = 40
_LONGEST_COMMAND = 1900
_VERDICT_STYLES = {"accepted": "bold green", "rejected": "bold red", "incomplete": "bold yellow"}


def summary(results: Results, folder: Path, console: Console) -> None:
    lines = Lines(console)
    # First, as it matters least and may scroll away.
    lines.section(
        "Did not run",
        _skipped_by_reason(results.checks),
        _MOST_REASONS,
        lambda checks: lines.say(_why_skipped(checks), indent=2),
    )
    _findings(results.findings, folder, lines)
    lines.section(
        "Failed and unmade checks",
        list(_check_lines(results)),
        _MOST_LINES,
        lambda line: lines.say(line[1], lead=line[0], indent=2),
    )
    lines.section(
        "Passed, but flagged",
        fold_flagged(results.checks),
        5,
        lambda group: lines.say(f"{_subject(group)}: {group.message}", indent=2),
    )
    idle = [waiver for waiver in results.waivers if waiver.state != "used"]
    lines.section("Waivers to tidy up", idle, 5, lambda waiver: lines.say(_waiver(waiver), indent=2))
    if ports := [Subject(node.name, port) for node in results.nodes for port in node.undeclared_active_ports]:
        lines.heading("Active ports that the inventory does not declare")
        lines.say(f"{text.places(ports)}: not tested, but NCCL may use them", indent=2)
    groups = [group for group in qualifiers.node_groups(results) if group[0][0] != "accepted"]
    lines.section(
        "Nodes that are not accepted",
        groups,
        8,
        lambda group: lines.say(
            f"{text.clip(group[1], 80)}: {group[0][1]}", lead=group[0][0].replace("_", " "), indent=2
        ),
    )
    # A command that is cut short could act on other nodes.
    if results.scheduler_commands and all(
        len(line) < _LONGEST_COMMAND for line in results.scheduler_commands
    ):
        lines.section(
            "For the scheduler; none was run",
            results.scheduler_commands,
            12,
            partial(lines.verbatim, indent=2),
        )
    _verdict(results, folder, lines)


def _skipped_by_reason(checks: list[Check]) -> list[list[Check]]:
    """What the inventory puts out of scope comes before what does not apply."""
    reasons: dict[str, list[Check]] = {}
    for check in sorted(checks, key=lambda check: not check.out_of_scope):
        if check.outcome == "not_applicable":
            reasons.setdefault(check.message, []).append(check)
    return list(reasons.values())


def _why_skipped(checks: list[Check]) -> str:
    names = text.listed(list(dict.fromkeys(check.name for check in checks)), 3)
    nodes = text.ranges(subject.node for check in checks for subject in check.subjects)
    where = f" on {text.clip(nodes, 80)}" if nodes else ""
    return f"{names}{where}: {checks[0].message}"


def _findings(findings: list[Finding], folder: Path, lines: Lines) -> None:
    def show(numbered: tuple[int, Finding]) -> None:
        number, finding = numbered
        lines.say(
            f"{text.clip(finding.where, 200)} ({finding.certainty}, {finding.kind})",
            lead=f"{number}. {finding.title}:",
            style="bold yellow" if finding.kind == "setup" else "bold red",
        )
        if number <= _FULL_FINDINGS:
            _finding_details(finding, folder, lines)

    lines.section("Findings", list(enumerate(findings, 1)), _FULL_FINDINGS + _BRIEF_FINDINGS, show)


def _finding_details(finding: Finding, folder: Path, lines: Lines) -> None:
    parts = [part for part in finding.parts if text.part_identity(part)]
    lines.some(parts, 3, lambda part: lines.say(_identity(part), lead="Part:", indent=3), 3)
    lines.some(finding.evidence, 6, lambda seen: lines.say(seen, lead="-", indent=3), 3)
    deciding = [line for each in finding.differences[:1] for line in each.faulty]
    lines.some(deciding, 2, lambda line: lines.say(line, lead="Read:", indent=3), 3)
    lines.say(finding.advice, lead="Do:", indent=3)
    lines.some(finding.commands, 3, lambda command: lines.verbatim(command, indent=5), 5)
    lines.some(finding.bundles, 3, lambda zip_: lines.verbatim(str(folder / zip_), lead="RMA:", indent=3), 3)


def _identity(part: Part) -> str:
    identity = text.part_identity(part)
    fields = ", ".join(value if label in value else f"{label} {value}" for label, value in identity)
    return f"{text.part_name(part)}: {fields}"


def _check_lines(results: Results) -> Iterator[tuple[str, str]]:
    """What no finding explains comes first and in full. The rest only points at its finding."""
    numbers = finding_numbers(results.findings)
    explained: dict[int, list[Check]] = {}
    unexplained = []
    for check in results.checks:
        if check.outcome in ("failed", "not_checked"):
            number = numbers.get(check.id)
            if number and results.findings[number - 1].cause != "unexplained":
                explained.setdefault(number, []).append(check)
            else:
                unexplained.append(check)
    for group in fold_checks(unexplained):
        yield qualifiers.OUTCOME_WORDS[group.outcome].upper(), f"{_subject(group)}: {group.message}"
    for number, checks in sorted(explained.items()):
        failed = fold_checks(check for check in checks if check.outcome == "failed")
        for group in failed[:4]:
            has_figures = group.checks[0].unit and group.measured and group.limit
            values = f"{group.measured}, limit {group.limit}" if has_figures else ""
            yield "FAILED", f"{_subject(group)}: {values or text.clip(group.message, 80)} (finding {number})"
        if rest := sum(len(group.checks) for group in failed[4:]):
            yield "FAILED", f"{text.counted(rest, 'more check')} (finding {number})"
        if unmade := sum(check.outcome == "not_checked" for check in checks):
            yield "NOT CHECKED", f"{text.counted(unmade, 'check')} (finding {number})"


def _subject(group: CheckGroup) -> str:
    times = f" x{len(group.checks):,}" if len(group.checks) > 1 else ""
    return f"{group.name}{times} {text.clip(group.where, 80)}".rstrip()


def _waiver(waiver: WaiverUse) -> str:
    scope = " ".join(filter(None, (waiver.check, waiver.nodes, waiver.hca)))
    state = f"expired on {waiver.expires}" if waiver.state == "expired" else "unused"
    return f"{scope}: {state} ({waiver.owner}: {waiver.reason})"


def _verdict(results: Results, folder: Path, lines: Lines) -> None:
    lines.heading("Verdict")
    for notice in qualifiers.notices(results):
        lines.say(notice)
    is_all_in_use = {own.verdict for own in results.node_verdicts.values()} - {"excluded"} == {"not_tested"}
    if set(qualifiers.outcomes(results)) == {"not_applicable"} and not is_all_in_use:
        lines.say("None of the selected checks applies to this inventory, so nothing was tested.")
    for mark, meaning in qualifiers.marks(results).items():
        lines.say(meaning, lead=mark, style="bold magenta")
    terms = [(mark, each) for mark, texts in qualifiers.loose_marks(results).items() for each in texts]
    lines.some(terms, _MOST_LINES, lambda term: lines.say(term[1], lead=term[0], style="bold magenta"), 0)
    share = (
        f", {len(results.nodes):,} of {results.coverage.nodes.declared:,} nodes" if results.excluded else ""
    )
    lines.say(
        f"{results.cluster}{share}: {qualifiers.counts_in_words(results)}",
        lead=results.verdict.upper(),
        style=_VERDICT_STYLES[results.verdict],
    )
    lines.verbatim(results.usable_nodes or "none", lead="Usable nodes:")
    lines.verbatim(str(folder / "index.html"), lead="Report:")
