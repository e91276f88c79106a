"""index.html: the page that people sign. One file, with no script and nothing to fetch."""

from collections import defaultdict
from pathlib import Path

from railcheck.diagnose.results import Check
from railcheck.judge.benchmark import OVER_NVLINK
from railcheck.judge.subject import Subject
from railcheck.report import equipment, pages, qualifiers, text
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
        inapplicable=_inapplicable(checks),
        node_groups=qualifiers.node_groups(results),
        domains=_domains(results),
        flagged=fold_flagged(checks),
        untested=[Subject(node.name) for node in results.nodes if not node.tested],
        undeclared=[Subject(n.name, port) for n in results.nodes for port in n.undeclared_active_ports],
        repeated=_repeated(results.measurements),
        hardware=equipment.hardware(results.nodes),
        software=equipment.software(results.nodes),
        serials=[(node, found) for node, found in serials if any(found.values())],
    )
    path.write_text(page, encoding="utf-8")


def _inapplicable(checks: list[Check]) -> list[tuple[str, list[str]]]:
    """Each reason, with the names of its checks."""
    names: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for check in checks:
        if check.outcome == "not_applicable" and not check.out_of_scope:
            names[check.message][check.name] = None
    return [(reason, list(own)) for reason, own in names.items()]


def _domains(results: Results) -> list[tuple[str, str, Measured | None]]:
    """Each with its nodes, and its largest job."""
    domain_of = {node.name: node.nvlink_domain for node in results.nodes if node.nvlink_domain}
    jobs = [
        each for each in results.measurements if each.benchmark == OVER_NVLINK and each.purpose != "earlier"
    ]
    largest = {
        domain_of[job.subjects[0].node]: job for job in sorted(jobs, key=lambda job: len(job.subjects))
    }
    return [
        (domain, text.ranges(name for name, own in domain_of.items() if own == domain), largest.get(domain))
        for domain in dict.fromkeys(domain_of.values())
    ]


def _repeated(measurements: list[Measured]) -> list[tuple[Measured, Measured | None]]:
    """Each attempt of a resumed run that was set aside, with the one that replaced it. Failures first."""

    def request(attempt: Measured) -> object:
        return attempt.benchmark, tuple(attempt.subjects), attempt.without_rail

    earlier = sorted((m for m in measurements if m.purpose == "earlier"), key=lambda m: m.ok)
    latest = {request(m): m for m in measurements if m.purpose != "earlier"} if earlier else {}
    return [(attempt, latest.get(request(attempt))) for attempt in earlier]
