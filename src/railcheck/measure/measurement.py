"""The stored measurements of one test, and the assertions on them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from railcheck.judge.benchmark import Benchmark, Groups, PortPairs, ports_of
from railcheck.judge.catalogue import BENCHMARKS
from railcheck.judge.checking import (
    NOT_MADE,
    Failure,
    NotChecked,
    Reading,
    cite_output,
    cite_request,
    cite_runs,
    expect_at_least,
    expect_at_most,
    new_trail,
    note,
    quantity,
    record,
)
from railcheck.judge.limits import Limit
from railcheck.judge.load import SAMPLES
from railcheck.judge.records import Attempt, Request
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.shapes.pairs.suspects import Suspects

_MOST_CITED = 4

_Verdict = tuple[Reading | None, Failure | NotChecked | None]

suspects_of = lru_cache(maxsize=1)(Suspects)
"""For use once all measuring has ended."""


class Measurement:
    def __init__(self, judged: JudgedRun, requests: Sequence[Request]) -> None:
        self._judged = judged
        self._requests = requests

    @property
    def value(self) -> float:
        """The valid result, in the benchmark's unit, whatever its limits. Of several, the worst."""
        __tracebackhide__ = True
        self._expect(lambda _: [])
        judged, benchmark = self._judged, BENCHMARKS[self._requests[0].benchmark]
        worst = max if benchmark.lower_is_better else min
        values = []
        for request in self._requests:
            own = [v for each in judged.attempts(request) if (v := judged.result(each).value) is not None]
            values.append(worst(own) if benchmark.intervals else own[-1])
            self._cite(judged.attempts(request)[-1])
        return worst(values)

    def expect_within_limits(self) -> None:
        """The benchmark measured what was meant, and met its absolute limit and the baseline's."""
        __tracebackhide__ = True
        self._expect(self._judged.limits)

    def expect_near_fleet(self) -> None:
        __tracebackhide__ = True
        self._expect(lambda request: [self._judged.fleet_limit(request)])

    def expect_within_all_limits(self) -> None:
        """The absolute limit, the baseline's and the fleet's, of which there must be one."""
        __tracebackhide__ = True
        self._expect(self._judged.every_limit)
        if not all(map(self._judged.every_limit, self._requests)):
            title = BENCHMARKS[self._requests[0].benchmark].title
            raise NotChecked(f"the {title} has no floor, and too few like it to compare with", cause=NOT_MADE)

    def expect_no_fault(self, *causes: str) -> None:
        """No attempt showed a fault, or none with these causes. Its value is not judged."""
        __tracebackhide__ = True
        judged = self._judged
        found = [
            (attempt, fault)
            for request in self._requests
            for attempt in judged.attempts(request)
            for fault in judged.faults(attempt)
            if fault.cause in causes or not causes
        ]
        for attempt, fault in sorted(found, key=lambda pair: pair[1].suspected):
            cite_request(attempt.request)
            cite_runs([attempt.run])
            self._cite(attempt)
            raise fault.error()
        self._expect(lambda _: [])

    def require_load(self) -> None:
        """Not checked unless one of the measurements really ran."""
        for request in self._requests:
            if self._judged.latest_grade(request) in ("good", "bad"):
                return
        self._expect(lambda _: [])

    def require_working_gpus(self, node: str) -> None:
        """Not checked unless each of the node's GPUs was loaded, as an idle one looks like a slow one."""
        for request in self._requests:
            stand_ins = [request]
            if request.rails:
                if request.nodes[0] != node:
                    continue
                partners = self._judged.scope.loadable if not self._judged.has_value(request) else ()
                stand_ins += [replace(request, nodes=(node, partner)) for partner in partners]
            if not any(map(self._judged.has_value, stand_ins)):
                cite_request(request)
                error = self._judge(request, lambda _: [])[1]
                raise NotChecked(f"the GPUs were not all loaded: {error}", at=error.at if error else None)

    def _expect(self, limits_of: Callable[[Request], list[Limit]]) -> None:
        __tracebackhide__ = True
        if not self._requests:
            raise NotChecked("the node has no partner: name one with --partners", cause="no-partner")
        judged = [(request, *self._judge(request, limits_of)) for request in self._requests]
        wrong = [(request, reading, error) for request, reading, error in judged if error]
        for request, _, _ in wrong or judged:
            cite_runs(attempt.run for attempt in self._judged.attempts(request))
        if not wrong:
            if readings := [reading for _, reading, _ in judged if reading]:
                record(self._worst(readings))
            return
        # With `--pairs=all` a port has many partners. One failure among them fails the test.
        wrong.sort(key=lambda found: not isinstance(found[2], Failure))
        for request, _, _ in wrong:
            cite_request(request)
        for request, _, _ in wrong[:_MOST_CITED]:
            for attempt in self._judged.attempts(request)[-_MOST_CITED:]:
                self._cite(attempt)
        request, reading, error = wrong[0]
        if reading:
            record(reading)
        if len(judged) > 1 and len(request.nodes) > 1:
            error.args = (f"{error} (to {request.nodes[-1]}; {len(wrong)} of {len(judged)} partners)",)
        self._tell_of_the_rest(request, error)
        raise error

    def _tell_of_the_rest(self, job: Request, error: Failure | NotChecked) -> None:
        """What the job's sound nodes reach without the others. It never makes the whole job pass."""
        judged = self._judged
        rest = judged.largest_part_measured(job) if len(job.nodes) > 2 and not job.rails else None
        if rest is None:
            return
        benchmark, value = BENCHMARKS[job.benchmark], judged.first_failure(rest).value
        figure = (
            f"on {len(rest.nodes)} of its {len(job.nodes)} nodes it reaches {quantity(value, benchmark.unit)}"
        )
        error.args = (f"{error}; {figure}",)
        if isinstance(error, NotChecked) and judged.latest_grade(rest) == "bad":
            cite_request(rest)

    def _judge(self, request: Request, limits_of: Callable[[Request], list[Limit]]) -> _Verdict:
        attempts = self._judged.attempts(request)
        if not attempts or attempts[-1].lost:
            return None, self._why_unmeasured(request, attempts)
        verdicts = [self._judge_attempt(attempt, limits_of) for attempt in attempts]
        if (benchmark := BENCHMARKS[request.benchmark]).intervals:
            return self._judge_soak(benchmark, verdicts)
        first, last = verdicts[0], verdicts[-1]
        if len(verdicts) == 1 or (first[1] is None and not isinstance(last[1], Failure)):
            return first
        shown = "; then ".join(self._describe(attempt) for attempt in attempts)
        for attempt, verdict in zip(attempts, verdicts, strict=True):
            if isinstance(verdict[1], Failure) and self._judged.faults(attempt):  # No retest clears a fault.
                note(f"Attempts: {shown}")
                return verdict
        # An attempt that never ran properly is no failure that the counters could bear out.
        if last[1] is None and not (isinstance(first[1], Failure) and self._errors_may_have_risen(request)):
            note(f"Passed on retest: {shown}")
            return last
        note(f"Attempts: {shown}")
        return last if isinstance(last[1], Failure) and not isinstance(first[1], Failure) else first

    def _judge_soak(self, benchmark: Benchmark, verdicts: list[_Verdict]) -> _Verdict:
        wrong = [verdict for verdict in verdicts if verdict[1]]
        if wrong:
            return min(wrong, key=lambda v: (not isinstance(v[1], Failure), _number(v[0]) if v[0] else 0))
        if len(verdicts) < self._judged.schedule.attempts_due(benchmark):
            return None, NotChecked("the run ended during the soak", cause="not-run")
        return self._worst([reading for reading, _ in verdicts if reading]), None

    def _judge_attempt(self, attempt: Attempt, limits_of: Callable[[Request], list[Limit]]) -> _Verdict:
        result, benchmark = self._judged.result(attempt), BENCHMARKS[attempt.request.benchmark]
        if result.problem:
            return None, result.problem.error()
        if result.note:
            note(result.note)
        with new_trail() as trail:
            record(Reading(benchmark.title, result.value, None, benchmark.unit))
            try:
                # The absolute limit comes first if it is missed, and is the one shown if all are met.
                limits = limits_of(attempt.request)
                expect = expect_at_most if benchmark.lower_is_better else expect_at_least
                for limit in (*limits, *limits[:1]):
                    expect(
                        benchmark.title, result.value, limit.value, unit=benchmark.unit, source=limit.source
                    )
            except (Failure, NotChecked) as error:
                return trail.reading, error.with_traceback(None)
            return trail.reading, None

    def _why_unmeasured(self, request: Request, attempts: list[Attempt]) -> Failure | NotChecked:
        problem = self._judged.result(attempts[-1]).problem if attempts else None
        blocker = problem.error() if problem else self._judged.blocker(request)
        if blocker is None:
            return NotChecked("the run ended before this was measured", cause="not-run")
        for end in request.ends:
            proof = suspects_of(self._judged).ports.get(end)
            if proof and proof.benchmark == request.benchmark:
                subject = self._judged.readiness.port(end).subject
                failures = suspects_of(self._judged).all_failures_of(end, proof.benchmark)
                cite_runs(attempt.run for failure in failures for attempt in self._judged.attempts(failure))
                return Failure(
                    f"{subject} fails with the partners that stood in for {blocker.at}", at=subject
                )
        where = f"{blocker.at}: " if blocker.at and blocker.cause != NOT_MADE else ""
        return NotChecked(f"{where}{blocker}", cause=blocker.cause, at=blocker.at)

    def _errors_may_have_risen(self, request: Request) -> bool:
        judged = self._judged
        shape = BENCHMARKS[request.benchmark].shape
        is_on_hosts = isinstance(shape, Groups) and judged.inventory.document.nccl.ranks_run_on_hosts
        are_read = isinstance(shape, PortPairs) or is_on_hosts
        specs = ports_of(judged.inventory, request) if are_read else ()
        ports = [judged.fleet.node(spec.node).port(spec.label) for spec in specs]
        with suppress(NotChecked, Failure), new_trail():
            return any(judged.load.has_risen_counter(port) for port in ports)
        return True

    def _describe(self, attempt: Attempt) -> str:
        result = self._judged.result(attempt)
        if result.problem:
            return result.problem.message
        return quantity(result.value, BENCHMARKS[attempt.request.benchmark].unit)

    def _worst(self, readings: list[Reading]) -> Reading:
        pick = max if BENCHMARKS[self._requests[0].benchmark].lower_is_better else min
        return pick(readings, key=_number)

    @staticmethod
    def _cite(attempt: Attempt) -> None:
        for role, (node, output) in attempt.outputs.items():
            if role != SAMPLES:
                cite_output(node, output)


def _number(reading: Reading) -> float:
    return float(reading.measured or 0)
