"""An attempt, as results.json lists it."""

from contextlib import suppress
from datetime import datetime, timezone
from typing import Literal

from railcheck.judge.benchmark import Groups, LeafToLeaf, ManyToOne, OnNode, PortPairs, subjects_of
from railcheck.judge.catalogue import BENCHMARKS
from railcheck.judge.checking import NotChecked
from railcheck.judge.limits import Limit
from railcheck.judge.records import Attempt
from railcheck.measure.judged_run import JudgedRun
from railcheck.report.results import Measured

_SUITES: dict[type, Literal["rdma", "flows", "nccl", "node"]] = {
    PortPairs: "rdma",
    LeafToLeaf: "flows",
    ManyToOne: "flows",
    Groups: "nccl",
    OnNode: "node",
}


def measured(attempt: Attempt, judged: JudgedRun) -> Measured:
    request, result = attempt.request, judged.result(attempt)
    benchmark, limit = BENCHMARKS[request.benchmark], None
    with suppress(NotChecked):
        limit = judged.absolute_limit(request)
    started = min((output.started for _, output in attempt.outputs.values() if output.started), default=None)
    return Measured(
        suite=_SUITES[type(benchmark.shape)],
        benchmark=request.benchmark,
        subjects=list(subjects_of(judged.inventory, request)),
        rail=request.rails[0] if request.rails else None,
        without_rail=request.without_rail,
        purpose=attempt.purpose,
        run=attempt.run,
        started=datetime.fromtimestamp(round(started), timezone.utc) if started else None,
        value=result.value,
        unit=benchmark.unit,
        title=benchmark.title,
        tolerance=benchmark.tolerance,
        lower_is_better=benchmark.lower_is_better,
        limit=limit.value if limit else None,
        missed_limit=_missed_limit(attempt, judged, limit),
        ceiling=limit.ceiling if limit else None,
        ok=judged.grade(attempt) == "good",
        method=result.method,
        faults=[fault.cause for fault in judged.faults(attempt)],
        curve=list(result.curve),
    )


def _missed_limit(attempt: Attempt, judged: JudgedRun, absolute: Limit | None) -> float | None:
    value, lower = judged.result(attempt).value, BENCHMARKS[attempt.request.benchmark].lower_is_better
    if value is None or judged.grade(attempt) != "bad":
        return None
    missed = (
        each for each in judged.every_limit(attempt.request) if not each.allows(value, lower_is_better=lower)
    )
    first = next(missed, absolute)
    return first.value if first and first != absolute else None
