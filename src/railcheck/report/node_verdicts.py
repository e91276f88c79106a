"""A verdict for each node, on its own evidence."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from railcheck.diagnose.results import Check, Finding, Part
from railcheck.inventory.switch_names import switch_key
from railcheck.judge.benchmark import Groups
from railcheck.judge.catalogue import BENCHMARKS
from railcheck.judge.catalogue.nccl import ALL_REDUCE
from railcheck.judge.records import Request
from railcheck.judge.subject import Subject
from railcheck.measure.judged_run import JudgedRun
from railcheck.report import text
from railcheck.report.results import NodeVerdict, Results


def node_verdicts(results: Results, judged: JudgedRun, *, is_narrowed: bool) -> dict[str, NodeVerdict]:
    """`is_narrowed` if checks were left out of the run."""
    evidence = _Evidence(results, judged)
    verdicts = {}
    for name in judged.inventory.nodes:
        if why := evidence.why_untested(name):
            verdicts[name] = NodeVerdict(verdict="not_tested", reason=why)
        elif finding := evidence.rejections.get(name):
            verdicts[name] = NodeVerdict(verdict="rejected", reason=_line(finding))
        elif doubt := next(evidence.doubts(name), None) or ("some checks were not selected" * is_narrowed):
            verdicts[name] = NodeVerdict(verdict="incomplete", reason=text.one_line(doubt, 200))
        elif waived := evidence.waived.get(name):
            verdicts[name] = NodeVerdict(verdict="accepted", reason=f"under a waiver: {_line(waived)}")
        else:
            verdicts[name] = NodeVerdict(verdict="accepted", reason="every check that applies to it was met")
    excluded = {
        each.node: NodeVerdict(verdict="excluded", reason=text.one_line(each.reason))
        for each in results.excluded
    }
    return verdicts | excluded


def usable_nodes(results: Results, judged: JudgedRun) -> list[str]:
    """Accepted, and without a waived fault."""
    waived = _under_waivers(results, judged)
    accepted = (name for name, own in results.node_verdicts.items() if own.verdict == "accepted")
    return [name for name in accepted if name not in waived]


def _line(finding: Finding) -> str:
    return text.one_line(finding.headline, 200)


def _under_waivers(results: Results, judged: JudgedRun) -> dict[str, Finding]:
    checks = {check.id: check for check in results.checks if check.outcome in ("failed", "waived")}
    partly = {name: each for each in results.findings for name in _excused(each, checks)}
    return partly | {name: each for each in results.waived_findings for name in _touched(each, judged)}


def _excused(finding: Finding, checks: Mapping[str, Check]) -> set[str]:
    """A wrong setting is one finding for many nodes, of which waivers may cover only some."""
    waived, failed_alone = set(), set()
    for check in filter(None, map(checks.get, finding.checks)):
        names = {subject.node for subject in check.subjects}
        if check.outcome == "waived":
            waived |= names
        elif len(names) == 1:
            failed_alone |= names
    return {part.node for part in finding.parts if part.node and part.node in waived - failed_alone}


def _touched(finding: Finding, judged: JudgedRun) -> set[str]:
    """The nodes that it names, or that depend on the switch, rail or NVLink domain that it names."""
    return {name for part in finding.parts for name in _nodes_on(part, judged)}


def _nodes_on(part: Part, judged: JudgedRun) -> list[str]:
    inventory = judged.inventory
    if part.node:
        return [part.node]
    if part.nvlink_domain:
        return inventory.nvlink_domains[part.nvlink_domain]
    ends, leaf = judged.readiness.rail_ends(inventory.nodes), switch_key(part.switch or "")
    return [end[0] for end in ends if part.type == "rail" or judged.readiness.leaf(end) == leaf]


class _Evidence:
    def __init__(self, results: Results, judged: JudgedRun) -> None:
        self._judged = judged
        self._in_scope = set(judged.scope.nodes)
        failed = {check.id for check in results.checks if check.outcome == "failed"}
        checks = {check.id: check for check in results.checks if check.outcome in ("failed", "waived")}
        self.rejections: dict[str, Finding] = {}
        self._against: dict[str, Finding] = {}
        self._findings_of: defaultdict[str, list[Finding]] = defaultdict(list)
        for finding in reversed(results.findings):
            named = {part.node for part in finding.parts if part.node}
            names_one_node = len(named) == 1 and all(part.node for part in finding.parts)
            is_proved, excused = finding.certainty == "confirmed" or names_one_node, _excused(finding, checks)
            if is_proved and finding.kind != "setup" and not failed.isdisjoint(finding.checks):
                self.rejections |= dict.fromkeys(named - excused, finding)
            self._against |= dict.fromkeys(_touched(finding, judged) - excused, finding)
            for test_id in finding.checks:
                self._findings_of[test_id].append(finding)
        self.waived = _under_waivers(results, judged)
        self._open: defaultdict[str, list[Check]] = defaultdict(list)
        self._passed: set[str] = set()
        for check in results.checks:
            names = {subject.node for subject in check.subjects}
            if check.outcome == "passed":
                self._passed |= names
            elif check.outcome in ("failed", "not_checked") or check.left_alone:
                for name in names or (self._in_scope if self._is_of_all(check) else ()):
                    self._open[name].append(check)
        good = (each for each in results.measurements if each.ok and each.purpose != "earlier")
        self._good = {
            (each.benchmark, subject, role if subject.hca else len(each.subjects) > 1)
            for each in good
            if each.without_rail is None
            for role, subject in enumerate(each.subjects)
        }

    def why_untested(self, name: str) -> str | None:
        left_alone: Mapping[str, str] = self._judged.scope.left_alone
        if name not in self._in_scope:
            return left_alone.get(name, "it was not among --nodes")
        taken = self._judged.readiness.taken(name)
        return str(taken) if taken and name not in self.rejections else None

    def doubts(self, name: str) -> Iterator[str]:
        if finding := self._against.get(name):
            yield _line(finding)
        for check in self._open[name]:
            if not self._is_down_to_others(check):
                outcome = "failed" if check.outcome == "failed" else "was not made"
                yield f"{check.name} {outcome}: {check.message}"
            elif not all(self._has_passed(request, name) for request in check.requests):
                yield f"{check.name} has not run with a sound partner"
        if name not in self._passed:
            yield "no check of it was made"

    def _is_of_all(self, check: Check) -> bool:
        """Of a check without subjects: no finding narrows it to a part."""
        return not any(finding.parts for finding in self._findings_of[check.id])

    def _is_down_to_others(self, check: Check) -> bool:
        """A finding has pinned it on some part, or --idle left its partner alone."""
        findings = self._findings_of[check.id]
        is_pinned = check.left_alone or bool(findings and all(finding.parts for finding in findings))
        return is_pinned and bool(check.requests or check.outcome == "failed")

    def _has_passed(self, request: Request, name: str) -> bool:
        """The same with other partners. A job of the whole cluster proves no more of one node than a ring."""
        if BENCHMARKS[request.benchmark].shape == Groups("cluster"):
            return any(
                (each, Subject(name), True) in self._good for each in (request.benchmark, ALL_REDUCE.name)
            )
        ports = self._judged.inventory.nodes[name].ports
        if not request.rails:
            return (request.benchmark, Subject(name, gpu=request.gpu), len(request.nodes) > 1) in self._good
        own = [
            (role, Subject(name, ports[at].label))
            for role, (node, at) in enumerate(request.ends)
            if node == name
        ]
        return all((request.benchmark, port, role) in self._good for role, port in own)
