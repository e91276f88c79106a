"""An attempt, as results.json lists it."""

from contextlib import suppress
from datetime import datetime, timezone

from railcheck.judge.benchmarks import BENCHMARKS
from railcheck.judge.checking import NotChecked
from railcheck.judge.records import Attempt, Transfer
from railcheck.measure.assessor import Assessor
from railcheck.measure.schedule import subjects_of
from railcheck.report.results import Measured


def measured(attempt: Attempt, assessor: Assessor) -> Measured:
    request, result = attempt.request, assessor.result(attempt)
    benchmark, bound = BENCHMARKS[request.benchmark], None
    with suppress(NotChecked):
        bound = assessor.absolute_bound(request)
    started = min((output.started for _, output in attempt.outputs.values() if output.started), default=None)
    return Measured(
        suite="rdma" if isinstance(request, Transfer) else "nccl",
        benchmark=request.benchmark,
        subjects=list(subjects_of(assessor.inventory, request)),
        rail=request.sender_rail if isinstance(request, Transfer) else None,
        without_rail=None if isinstance(request, Transfer) else request.without_rail,
        purpose=attempt.purpose,
        run=attempt.run,
        started=datetime.fromtimestamp(round(started), timezone.utc) if started else None,
        value=result.value,
        unit=benchmark.unit,
        lower_is_better=benchmark.lower_is_better,
        limit=bound.limit if bound else None,
        ceiling=bound.ceiling if bound else None,
        ok=assessor.grade(attempt) == "good",
        curve=list(result.curve),
    )
