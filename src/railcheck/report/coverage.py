"""How much of what the inventory declares a run has measured."""

from collections.abc import Sequence

from railcheck.diagnose.results import Check
from railcheck.judge.catalogue import BENCHMARKS, dcgm, perftest
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.schedule import Schedule
from railcheck.measure.scope import Scope
from railcheck.report.results import (
    Coverage,
    Measured,
    Tally,
)


def coverage(
    checks: Sequence[Check],
    measurements: Sequence[Measured],
    judged: JudgedRun,
    *,
    excluded: int,
    defined: int,
    selection: str,
) -> Coverage:
    inventory, scope = judged.inventory, judged.scope
    made = [check for check in checks if check.outcome in ("passed", "failed", "waived")]
    valid = [each for each in measurements if each.value is not None and each.purpose != "earlier"]
    transfers = [
        each for each in valid if each.suite == "rdma" and each.benchmark != perftest.OTHER_HCAS.name
    ]
    is_whole = len(scope.nodes) == len(inventory.nodes)
    whole = (
        judged.schedule
        if is_whole
        else Schedule(inventory, Scope(tuple(inventory.nodes), pairing=scope.pairing))
    )
    declared = {(*each.nodes, each.rails[0]) for each in whole.requests(perftest.WRITE)}
    pairs = {
        (t.subjects[0].node, t.subjects[1].node, t.rail)
        for t in transfers
        if is_whole or t.purpose == "scheduled"
    }
    if scope.pairing == "all":  # There a pair counts once, whichever way its data went.
        pairs = {pair if pair in declared else (pair[1], pair[0], pair[2]) for pair in pairs}
    if is_whole:  # Others only stood in for those of a node that could not take part.
        pairs &= declared
    ran = {
        request.benchmark
        for request in judged.records.attempts
        if judged.latest_grade(request) in ("good", "bad")
    }
    return Coverage(
        nodes=Tally(
            measured=len({s.node for check in made for s in check.subjects} & {*scope.nodes}),
            declared=len(inventory.nodes) + excluded,
        ),
        hcas=Tally(
            measured=len({subject for each in transfers for subject in each.subjects}),
            declared=sum(len(node.rails) for node in inventory.nodes.values()),
        ),
        pairs=Tally(measured=min(len(pairs), len(declared)), declared=len(declared)),
        checks=Tally(measured=len(checks), declared=defined),
        selection=selection,
        pairing=scope.pairing,
        soak_s=scope.soak_s if any(BENCHMARKS[name].intervals for name in ran) else None,
        collectives_by=sorted({each.method for each in valid if each.suite == "nccl" and each.method}),
        image=inventory.document.image,
        dcgm_level=inventory.document.dcgm_level if dcgm.DIAGNOSTIC.name in ran else None,
    )
