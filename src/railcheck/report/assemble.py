"""Put a run's results together, and give its verdict."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from fnmatch import fnmatchcase
from functools import partial
from importlib.metadata import version
from itertools import chain

from railcheck.diagnose.parts import gpu_part, node_part, port_part
from railcheck.diagnose.results import Check, Finding
from railcheck.diagnose.waivers import current_waivers
from railcheck.inventory.model import Inventory
from railcheck.inventory.ranges import fold
from railcheck.inventory.schema import Waiver
from railcheck.judge.benchmark import Groups
from railcheck.judge.catalogue import SERIES
from railcheck.judge.facts import Node
from railcheck.judge.facts.caching import if_known
from railcheck.judge.switches.topology import Topology
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.store import Header
from railcheck.report.baseline import baseline_tolerance_pct, benchmark_settings
from railcheck.report.coverage import coverage
from railcheck.report.finding_evidence import add_to_findings
from railcheck.report.history import completed
from railcheck.report.limit_words import limits_used
from railcheck.report.loose_terms import loose_terms
from railcheck.report.measured import measured
from railcheck.report.node_verdicts import node_verdicts, usable_nodes
from railcheck.report.results import (
    Exclusion,
    Measured,
    NodeSummary,
    Results,
    Rounds,
    ScopeUse,
    Verdict,
    WaiverUse,
)
from railcheck.report.scheduler_commands import scheduler_commands
from railcheck.report.text import listed


@dataclass(frozen=True, slots=True)
class RunFacts:
    started: datetime
    header: Header
    defined: int
    """How many checks there were to select from."""
    interrupted: str | None
    changes_on_nodes: list[str]
    evidence_sha256: str
    waivers: Mapping[str, Sequence[Waiver]]
    """By the id of each check that is waived."""
    waived_findings: list[Finding]
    resume_command: str | None = None


def verdict_of(checks: Sequence[Check], *, interrupted: bool) -> Verdict:
    outcomes = {check.outcome for check in checks}
    if "failed" in outcomes:
        return "rejected"
    return (
        "accepted"
        if "passed" in outcomes and "not_checked" not in outcomes and not interrupted
        else "incomplete"
    )


def assemble(run: RunFacts, checks: list[Check], findings: list[Finding], judged: JudgedRun) -> Results:
    inventory, scope = judged.inventory, judged.scope
    attempts = sorted(chain(*judged.records.attempts.values()), key=lambda attempt: attempt.round)
    measurements = [measured(attempt, judged) for attempt in attempts]
    in_rounds = {
        (each.suite, each.purpose, attempt.round)
        for each, attempt in zip(measurements, attempts, strict=True)
    }
    rounds = Counter((suite, purpose) for suite, purpose, _ in in_rounds)
    tested = {s.node for check in checks if check.outcome != "not_applicable" for s in check.subjects} & {
        *scope.nodes
    }
    ran = {each.benchmark for each in measurements}
    header, this = run.header, run.header.run
    assert this
    before = header.history[-1].name if header.history else None
    excluded = _excluded(inventory, header)
    nodes = [_summary(judged.fleet.node(name), tested=name in tested) for name in inventory.nodes]
    partial_reasons = list(_partial_reasons(run, len(checks), nodes, judged))
    results = Results(
        railcheck=version("railcheck"),
        cluster=inventory.document.cluster,
        verdict=verdict_of(checks, interrupted=bool(run.interrupted)),
        simulated=run.header.simulated,
        partial=bool(partial_reasons),
        interrupted=run.interrupted,
        started=run.started,
        ended=_ended(measurements, simulated=run.header.simulated),
        inventory_sha256=inventory.sha256,
        resumed_from=before if this.kind == "resume" else None,
        rejudged_from=before if this.kind == "rejudge" else None,
        baseline=judged.baseline.name if judged.baseline else None,
        baseline_tolerance_pct=baseline_tolerance_pct(inventory),
        evidence_sha256=run.evidence_sha256,
        rounds=Rounds(
            rdma=rounds["rdma", "scheduled"],
            nccl=rounds["nccl", "scheduled"],
            retest=rounds["rdma", "retest"],
            nccl_retest=rounds["nccl", "retest"],
        ),
        flow_rounds=rounds["flows", "scheduled"],
        coverage=coverage(
            checks,
            measurements,
            judged,
            excluded=len(excluded),
            defined=run.defined,
            selection=header.selection,
        ),
        usable_nodes="",
        counts=dict(Counter(str(check.outcome) for check in checks)),
        resume_command=run.resume_command if run.interrupted else None,
        findings=findings,
        settings={name: each for name, each in benchmark_settings(inventory, scope).items() if name in ran},
        limits=limits_used(inventory, ran),
        waivers=_waiver_uses(run.waivers, inventory),
        out_of_scope=_out_of_scope(checks, inventory),
        nodes=nodes,
        checks=checks,
        measurements=measurements,
        partial_reasons=partial_reasons,
        excluded=excluded,
        waived_findings=run.waived_findings,
        reduced_jobs=list(_reduced_jobs(judged, [*findings, *run.waived_findings])),
        unselected=list(
            dict.fromkeys(
                each.partition("::")[2].partition("[")[0]
                for each in (*(header.left_out or ()), *header.uncollected)
            )
        ),
        newer_checks=header.newer_checks,
        switch_links=if_known(lambda: judged.fleet.once(Topology).cables) or [],
    )
    this = this.model_copy(update={"changes": [*this.changes, *run.changes_on_nodes]})
    results.history = [*header.history, completed(this, results)]
    results.loose_terms = loose_terms(results, judged)
    is_narrowed = bool(header.left_out or header.uncollected)
    results.node_verdicts = node_verdicts(results, judged, is_narrowed=is_narrowed)
    results.usable_nodes = fold(usable_nodes(results, judged))
    results.scheduler_commands = scheduler_commands(results, judged)
    add_to_findings(results, judged, header.baseline)
    return results


def _excluded(inventory: Inventory, header: Header) -> list[Exclusion]:
    dropped = {name: "dropped from the inventory" for name in header.roster if name not in inventory.declared}
    return [Exclusion(node=name, reason=reason) for name, reason in {**inventory.excluded, **dropped}.items()]


def _partial_reasons(
    run: RunFacts, selected: int, nodes: Sequence[NodeSummary], judged: JudgedRun
) -> Iterator[str]:
    header, inventory = run.header, judged.inventory
    selection = f" ({header.selection})" if header.selection else ""
    if judged.scope.idle:
        yield "With --idle, only the nodes that were free were tested."
    if header.left_out:
        yield f"{selected:,} of the inventory's {run.defined:,} checks were selected{selection}."
    elif len(judged.scope.nodes) < len(inventory.nodes):  # The other nodes' checks are never made up.
        tested = sum(node.tested for node in nodes)
        yield f"{tested:,} of the inventory's {len(nodes):,} nodes were tested{selection}."
    if header.uncollected:
        names = listed([function.partition("::")[2] for function in header.uncollected], 5)
        yield f"These checks of the whole suite were not collected: {names}."
    if with_gpus := [node.name for node in nodes if node.undeclared_gpus]:
        yield f"There are GPUs in {fold(with_gpus)}, but the inventory declares none, so none was tested."
    for clique in judged.fleet.nvlink_domains.undeclared():
        yield f"{fold(clique)} share NVLink, but the inventory has them in no domain, so that was not tested."
    if not inventory.most_rails:
        linked = [node.name for node in judged.fleet.nodes if node.undeclared_active_ports or _has_link(node)]
        if linked:
            yield f"There are active RDMA ports in {fold(linked)}, but the inventory declares no rails."


def _has_link(node: Node) -> bool:
    return any(if_known(partial(getattr, port, "is_active")) for port in node.ports)


def _reduced_jobs(judged: JudgedRun, findings: Sequence[Finding]) -> Iterator[Measured]:
    cluster_wide = (each for each in SERIES.values() if each.shape == Groups("cluster"))
    jobs = (job for each in cluster_wide for job in judged.schedule.requests(each))
    short = (job for job in jobs if judged.latest_grade(job) != "good")
    confirmed = (finding for finding in findings if finding.certainty == "confirmed")
    faulty = {part.node for finding in confirmed for part in finding.parts if part.node}
    for rest in filter(None, (judged.largest_part_measured(job, faulty) for job in short)):
        yield measured(judged.attempts(rest)[-1], judged)


def _waiver_uses(covering: Mapping[str, Sequence[Waiver]], inventory: Inventory) -> list[WaiverUse]:
    used, current = (
        Counter(waiver for each in covering.values() for waiver in each),
        current_waivers(inventory),
    )
    return [
        WaiverUse(
            **waiver.model_dump(),
            state="expired" if waiver not in current else "used" if used[waiver] else "unused",
            checks=used[waiver],
        )
        for waiver in inventory.document.waivers
    ]


def _ended(measurements: Sequence[Measured], *, simulated: bool) -> datetime:
    """The simulator's clock runs ahead by the time that the benchmarks would have taken."""
    starts = [each.started for each in measurements if each.started and simulated]
    return max([datetime.now(timezone.utc), *starts])


def _out_of_scope(checks: Sequence[Check], inventory: Inventory) -> list[ScopeUse]:
    left_out = Counter((check.name, check.message) for check in checks if check.out_of_scope)
    return [
        ScopeUse(
            **entry.model_dump(),
            checks=sum(
                count
                for (name, message), count in left_out.items()
                if fnmatchcase(name, entry.check) and message.endswith(entry.reason.strip())
            ),
        )
        for entry in inventory.document.out_of_scope
    ]


def _summary(node: Node, *, tested: bool) -> NodeSummary:
    rails = [port.label for port in node.rails]
    summary = NodeSummary(
        name=node.name, rack=node.spec.rack, nvlink_domain=node.spec.nvlink_domain, tested=tested, rails=rails
    )
    if not node.lost:
        gpus = if_known(lambda: node.gpus) or ()
        summary.software = node.software
        summary.parts = [
            node_part(node),
            *map(port_part, node.ports),
            *(gpu_part(node, gpu.index) for gpu in gpus),
        ]
        summary.undeclared_gpus = node.undeclared_gpus
        summary.undeclared_active_ports = node.undeclared_active_ports
    return summary
