"""What the load did to the nodes, in every run whose measurements still stand, and how their GPUs fared."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property, partial

from railcheck.inventory.model import Inventory
from railcheck.judge import gpu_load
from railcheck.judge.benchmark import Benchmark, PortPairs
from railcheck.judge.catalogue import BENCHMARKS, perftest
from railcheck.judge.checking import (
    Failure,
    NotChecked,
    cite_output,
    cite_runs,
    expect_each,
    failure_of,
)
from railcheck.judge.facts import Fleet, Node, Port
from railcheck.judge.facts.evidence import unreadable
from railcheck.judge.load_window import LoadWindow
from railcheck.judge.records import NodeRecord, Records
from railcheck.judge.state import loaded_by
from railcheck.judge.subject import Subject
from railcheck.remote.protocol import Output
from railcheck.tools import Unreadable, nvidia_smi
from railcheck.tools.kernel_log import Xid

SAMPLES = "gpu-samples"
"""The role, in an attempt, of nvidia-smi's samples."""

Run = int | None
"""As in `Attempt.run`."""


class Load:
    """Each run's load is judged by its own readings, so a later reset of a counter clears nothing."""

    def __init__(
        self, inventory: Inventory, records: Records, fleet_of: Callable[[Run], Fleet], soak_s: int
    ) -> None:
        self._inventory = inventory
        self._records = records
        self._window = cache(lambda run: LoadWindow(fleet_of(run), records.of_run(run)["after"], soak_s))

    def counters_risen(self, port: Port) -> dict[str, int]:
        """The error counters that rose, and by how much. Never empty unless every one could count."""
        risen: Counter[str] = Counter()
        for run in self._runs(port.subject):
            risen.update(self._window(run).counters_risen(port))
        return dict(risen)

    def has_risen_counter(self, port: Port) -> bool:
        return any(self._window(run).counter_changes(port).risen for run in self._runs(port.subject))

    def counted_errors(self, run: Run, port: Port) -> bool:
        """Whether `expect_no_errors` fails on that run's load."""
        return failure_of(self._window(run).expect_no_errors, port) is not None

    def expect_no_errors(self, port: Port) -> None:
        __tracebackhide__ = True
        self._expect(self._runs(port.subject), lambda window: window.expect_no_errors(port))

    def expect_no_gpu_pcie_errors(self, node: Node) -> None:
        __tracebackhide__ = True
        with self._unless_a_gpu_failed(node):
            self._expect(self._runs(Subject(node.name)), lambda each: each.expect_no_gpu_pcie_errors(node))

    def expect_clean_signal(self, port: Port) -> None:
        """Each link kept its bit error rate through the soak, and is still sound."""
        __tracebackhide__ = True
        self._expect(
            self._runs(port.subject, perftest.SOAK.name), lambda window: window.expect_clean_signal(port)
        )

    def new_xids(self, node: Node) -> list[Xid]:
        return [xid for run in self._runs(Subject(node.name)) for xid in self._window(run).new_xids(node)]

    def expect_no_new_xids(self, node: Node) -> None:
        __tracebackhide__ = True
        self._expect(self._runs(Subject(node.name)), lambda window: window.expect_no_new_xids(node))

    def expect_no_new_host_errors(self, node: Node) -> None:
        __tracebackhide__ = True
        self._expect(self._runs(Subject(node.name)), lambda window: window.expect_no_new_host_errors(node))

    def expect_gpus_at_full_speed(self, node: Node, benchmark: Benchmark | str) -> None:
        __tracebackhide__ = True
        benchmark = BENCHMARKS[benchmark] if isinstance(benchmark, str) else benchmark
        loaded = {port.spec.gpus[0] for port in node.rails if port.spec.gpus}
        indices = sorted(loaded) if isinstance(benchmark.shape, PortPairs) else range(node.expect.gpus)
        with self._unless_a_gpu_failed(node):
            by_run = self._samples(node, benchmark.name)
            expect = partial(gpu_load.expect_full_speed, node, indices)
            # A fault is as old as the samples that show it.
            cite_runs([run for run, samples in by_run.items() if failure_of(expect, samples)] or by_run)
            expect([sample for samples in by_run.values() for sample in samples])

    @contextmanager
    def _unless_a_gpu_failed(self, node: Node) -> Iterator[None]:
        """A GPU that fails under load stops answering, and its Xid says more."""
        __tracebackhide__ = True
        try:
            yield
        except NotChecked:
            if lost := self._records.nodes["after"].get(node.name, NodeRecord()).lost:
                raise NotChecked(lost.message, cause=lost.cause, at=Subject(node.name)) from None
            if root := failure_of(self.expect_no_new_xids, node):
                raise NotChecked(str(root), cause=root.cause, at=root.at) from None
            raise

    def _expect(self, runs: list[Run], expect: Callable[[LoadWindow], None]) -> None:
        __tracebackhide__ = True

        def of_run(run: Run) -> None:
            try:
                expect(self._window(run))
            except Failure:
                cite_runs([run])
                raise

        expect_each(partial(of_run, run) for run in runs)
        cite_runs(runs)

    def _runs(self, subject: Subject, benchmark: str | None = None) -> list[Run]:
        """Those whose load on the port or node stands, the latest first."""
        runs = {run for run, of in self._loads.get(subject, ()) if not benchmark or of == benchmark} or {None}
        return sorted(runs, key=lambda run: -math.inf if run is None else -run)

    @cached_property
    def _loads(self) -> dict[Subject, set[tuple[Run, str]]]:
        loads: defaultdict[Subject, set[tuple[Run, str]]] = defaultdict(set)
        for request, attempts in self._records.attempts.items() if self._records.earlier else ():
            runs = {(each.run, request.benchmark) for each in attempts if each.purpose != "earlier"}
            is_counted = request.benchmark != perftest.INCAST.name  # It runs after the last reading.
            for subject in loaded_by(self._inventory, request) if is_counted else ():
                loads[subject] |= runs
        return loads

    def _samples(self, node: Node, benchmark: str) -> dict[Run, list[nvidia_smi.Sample]]:
        samples: defaultdict[Run, list[nvidia_smi.Sample]] = defaultdict(list)
        for run, output in self._sampler_outputs[node.name, benchmark]:
            cite_output(node.name, output)
            try:
                samples[run] += nvidia_smi.parse_samples(whole_lines(output))
            except Unreadable as error:
                raise unreadable(str(error)) from None
        return samples

    @cached_property
    def _sampler_outputs(self) -> defaultdict[tuple[str, str], list[tuple[Run, Output]]]:
        outputs = defaultdict(list)
        for request, attempts in self._records.attempts.items():
            for attempt in attempts:
                if attempt.purpose != "earlier" and SAMPLES in attempt.outputs:
                    name, output = attempt.outputs[SAMPLES]
                    outputs[name, request.benchmark].append((attempt.run, output))
        return outputs


def whole_lines(samples: Output) -> str:
    """The sampler is stopped wherever it is."""
    return samples.stdout.rpartition("\n")[0] + "\n"
