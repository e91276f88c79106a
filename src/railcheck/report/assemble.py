"""Put a run's results together, and give its verdict."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from fnmatch import fnmatchcase
from importlib.metadata import version

from railcheck.diagnose.parts import gpu_part, node_part, port_part
from railcheck.diagnose.results import Check, Finding
from railcheck.inventory.model import Inventory
from railcheck.inventory.ranges import fold
from railcheck.judge.facts import Node
from railcheck.judge.facts.caching import if_known
from railcheck.judge.records import Transfer
from railcheck.measure.assessor import Assessor
from railcheck.measure.schedule import Schedule
from railcheck.measure.scope import Scope
from railcheck.measure.store import Header
from railcheck.report.baseline import baseline_tolerance_pct, benchmark_settings
from railcheck.report.measured import measured
from railcheck.report.results import (
    Coverage,
    LimitUsed,
    Measured,
    NodeSummary,
    Results,
    Rounds,
    ScopeUse,
    Tally,
    Verdict,
    WaiverUse,
)


@dataclass(frozen=True, slots=True)
class RunFacts:
    started: datetime
    header: Header
    defined: int
    """How many checks there were to select from."""
    interrupted: str | None
    resumed_from: str | None
    rejudged_from: str | None
    evidence_sha256: str
    waivers: list[WaiverUse]


def verdict_of(checks: Sequence[Check], *, interrupted: bool) -> Verdict:
    outcomes = {check.outcome for check in checks}
    if "failed" in outcomes:
        return "rejected"
    return (
        "accepted"
        if "passed" in outcomes and "not_checked" not in outcomes and not interrupted
        else "incomplete"
    )


def assemble(run: RunFacts, checks: list[Check], findings: list[Finding], assessor: Assessor) -> Results:
    inventory, scope = assessor.inventory, assessor.scope
    attempts = [attempt for tries in assessor.records.attempts.values() for attempt in tries]
    measurements = [measured(attempt, assessor) for attempt in sorted(attempts, key=lambda each: each.round)]
    rounds = Counter(
        key for key, _ in {((isinstance(a.request, Transfer), a.purpose), a.round) for a in attempts}
    )
    tested = {s.node for check in checks if check.outcome != "not_applicable" for s in check.subjects} & {
        *scope.nodes
    }
    ran = {each.benchmark for each in measurements}
    return Results(
        railcheck=version("railcheck"),
        cluster=inventory.document.cluster,
        verdict=verdict_of(checks, interrupted=bool(run.interrupted)),
        simulated=run.header.simulated,
        partial=run.header.selected is not None or len(scope.nodes) < len(inventory.nodes),
        interrupted=run.interrupted,
        started=run.started,
        ended=_ended(measurements, simulated=run.header.simulated),
        inventory_sha256=inventory.sha256,
        resumed_from=run.resumed_from,
        rejudged_from=run.rejudged_from,
        baseline=assessor.baseline.name if assessor.baseline else None,
        baseline_tolerance_pct=baseline_tolerance_pct(inventory),
        evidence_sha256=run.evidence_sha256,
        rounds=Rounds(
            rdma=rounds[True, "scheduled"],
            nccl=rounds[False, "scheduled"],
            retest=rounds[True, "retest"],
            nccl_retest=rounds[False, "retest"],
        ),
        coverage=_coverage(run, checks, measurements, assessor),
        usable_nodes=fold(_usable(checks, findings, assessor) & tested),
        findings=findings,
        settings={name: each for name, each in benchmark_settings(inventory, scope).items() if name in ran},
        limits=_limits(inventory),
        waivers=run.waivers,
        out_of_scope=_out_of_scope(checks, inventory),
        nodes=[_summary(assessor.fleet.node(name), tested=name in tested) for name in inventory.nodes],
        checks=checks,
        measurements=measurements,
    )


def _ended(measurements: Sequence[Measured], *, simulated: bool) -> datetime:
    """The simulator's clock runs ahead by the time that the benchmarks would have taken."""
    starts = [each.started for each in measurements if each.started and simulated]
    return max([datetime.now(timezone.utc), *starts])


def _usable(checks: Sequence[Check], findings: Sequence[Finding], assessor: Assessor) -> set[str]:
    """Nodes that passed something, that no finding names, and that have no unmade check of their own."""
    parts = [part for finding in findings for part in finding.parts]
    if any(part.type == "rail" for part in parts):
        return set()
    switches = {part.switch for part in parts if part.type == "switch"}
    rails = range(len(assessor.inventory.document.fabric.rails) if switches else 0)
    passed = {subject.node for check in checks if check.outcome == "passed" for subject in check.subjects}
    unmade = (check for check in checks if check.outcome == "not_checked")
    blamed = {part.node for part in parts} | {
        s.node for check in unmade if not check.at or check.cause == "not-run" for s in check.subjects
    }
    return {
        n
        for n in passed - blamed
        if not any(assessor.readiness.leaf((n, rail)) in switches for rail in rails)
    }


def _coverage(
    run: RunFacts, checks: Sequence[Check], measurements: Sequence[Measured], assessor: Assessor
) -> Coverage:
    inventory, scope = assessor.inventory, assessor.scope
    made = [check for check in checks if check.outcome in ("passed", "failed", "waived")]
    valid = [each for each in measurements if each.value is not None and each.purpose != "earlier"]
    transfers = [each for each in valid if each.suite == "rdma"]
    whole = Schedule(inventory, Scope(tuple(inventory.nodes), pairing=scope.pairing))
    declared = {
        (t.sender, t.receiver, t.sender_rail) for t in whole.requests("write") if isinstance(t, Transfer)
    }
    pairs = {(t.subjects[0].node, t.subjects[1].node, t.rail) for t in transfers if t.purpose == "scheduled"}
    if scope.pairing == "all":  # There a pair counts once, whichever way its data went.
        pairs = {pair if pair in declared else (pair[1], pair[0], pair[2]) for pair in pairs}
    dcgm = any(check.name.startswith("test_dcgm") for check in made)
    return Coverage(
        nodes=Tally(
            measured=len({s.node for check in made for s in check.subjects} & {*scope.nodes}),
            declared=len(inventory.nodes),
        ),
        hcas=Tally(
            measured=len({subject for each in transfers for subject in each.subjects}),
            declared=sum(len(node.rails) for node in inventory.nodes.values()),
        ),
        pairs=Tally(measured=min(len(pairs), len(declared)), declared=len(declared)),
        checks=Tally(measured=len(checks), declared=run.defined),
        selection=run.header.selection,
        pairing=scope.pairing,
        soak_s=scope.soak_s if any(each.benchmark == "soak" for each in transfers) else None,
        dcgm_level=inventory.document.dcgm_level if dcgm else None,
    )


def _limits(inventory: Inventory) -> list[LimitUsed]:
    def shown(value: object) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{key} {shown(each)}" for key, each in value.items())
        return "off" if value is None else f"{value:g}"

    values = inventory.document.limits.model_dump()
    return [
        LimitUsed(key=key, value=shown(values[key]), source=source)
        for key, source in inventory.limit_sources.items()
    ]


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
    summary = NodeSummary(name=node.name, rack=node.spec.rack, tested=tested, rails=rails)
    if not node.lost:
        gpus = if_known(lambda: node.gpus) or ()
        summary.software = node.software
        summary.parts = [
            node_part(node),
            *map(port_part, node.ports),
            *(gpu_part(node, gpu.index) for gpu in gpus),
        ]
        summary.undeclared_active_ports = node.undeclared_active_ports
    return summary
