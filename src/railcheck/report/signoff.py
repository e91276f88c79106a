"""index.html: the page that people sign. One file, with no script and nothing to fetch."""

from pathlib import Path

from railcheck.judge.subject import Subject
from railcheck.report import equipment, pages, qualifiers
from railcheck.report.charts.gallery import gallery
from railcheck.report.check_groups import fold_checks, fold_flagged, fold_unmade
from railcheck.report.results import Measured, Results
from railcheck.report.work_list import work_list


def write(results: Results, path: Path) -> None:
    checks = results.checks
    serials = [(node, equipment.serials(node)) for node in results.nodes]
    page = pages.render(
        "signoff.html",
        results=results,
        counts=qualifiers.outcomes(results),
        outcome_words=qualifiers.OUTCOME_WORDS,
        marks=qualifiers.marks(results),
        loose_marks=qualifiers.loose_marks(results),
        all_marks=qualifiers.all_marks(results),
        notices=qualifiers.notices(results),
        signature=qualifiers.signature(results),
        work_list=work_list(results),
        gallery=gallery(results),
        unmade=fold_unmade(checks),
        waived=fold_checks(check for check in checks if check.outcome == "waived"),
        inapplicable=fold_checks(c for c in checks if c.outcome == "not_applicable" and not c.out_of_scope),
        flagged=fold_flagged(checks),
        untested=[Subject(node.name) for node in results.nodes if not node.tested],
        undeclared=[Subject(n.name, port) for n in results.nodes for port in n.undeclared_active_ports],
        repeated=_repeated(results.measurements),
        hardware=equipment.hardware(results.nodes),
        software=equipment.software(results.nodes),
        serials=[(node, found) for node, found in serials if any(found.values())],
    )
    path.write_text(page, encoding="utf-8")


def _repeated(measurements: list[Measured]) -> list[tuple[Measured, Measured | None]]:
    """Each attempt of a resumed run that was set aside, with the one that replaced it. Failures first."""

    def request(attempt: Measured) -> object:
        return attempt.benchmark, tuple(attempt.subjects), attempt.without_rail

    earlier = sorted((m for m in measurements if m.purpose == "earlier"), key=lambda m: m.ok)
    latest = {request(m): m for m in measurements if m.purpose != "earlier"} if earlier else {}
    return [(attempt, latest.get(request(attempt))) for attempt in earlier]
