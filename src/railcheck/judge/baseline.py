"""An earlier run's values, matched by node and port so that other pairings still compare."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from statistics import median

from railcheck.judge.catalogue import BENCHMARKS
from railcheck.judge.subject import Subject
from railcheck.judge.switches.topology import SwitchCable

Past = tuple[str, Sequence[Subject], float, float | None, str]
"""Benchmark, subjects, value, the absolute limit, which tells like hardware, and the method."""
PastSize = tuple[str, Sequence[Subject], int]
"""Benchmark, subjects, and the largest size of a job in bytes."""


class Baseline:
    def __init__(
        self,
        name: str,
        past: Iterable[Past],
        tolerance_pct: Mapping[str, float | None],
        sizes: Iterable[PastSize] = (),
        switch_links: Sequence[SwitchCable] = (),
    ) -> None:
        self.name = name
        self.switch_links = switch_links
        self.tolerance_pct = tolerance_pct
        self._sizes = {end: size for benchmark, subjects, size in sizes for end in _ends(benchmark, subjects)}
        by_end: defaultdict[Hashable, list[float]] = defaultdict(list)
        by_kind: defaultdict[Hashable, list[float]] = defaultdict(list)
        self._kinds: dict[Hashable, Hashable] = {}
        self._methods: dict[Hashable, str] = {}
        self._pairs: dict[Hashable, float] = {}
        for benchmark, subjects, value, limit, method in past:
            is_latency = _is_latency(benchmark, subjects)
            # A latency's limit tells the path, and not the hardware.
            kind = (benchmark, len(subjects), None if is_latency else limit, method)
            by_kind[kind].append(value)
            if is_latency:
                self._pairs[benchmark, tuple(subjects)] = value
            for end in _ends(benchmark, subjects):
                by_end[end].append(value)
                self._kinds[end], self._methods[end] = kind, method
        self._ends = {end: median(values) for end, values in by_end.items()}
        self._typical = {kind: median(values) for kind, values in by_kind.items()}
        self._highest = {kind: max(values) for kind, values in by_kind.items()}

    def value(self, benchmark: str, subjects: Sequence[Subject], method: str = "") -> float | None:
        """What these ends did before. None unless the baseline measured them all, and by this method."""
        ends = _ends(benchmark, subjects)
        if not all(self._methods.get(end) == method for end in ends):
            return None
        kind = self._kinds[ends[0]]
        if _is_latency(benchmark, subjects):
            # Latency depends on the hops between the ends, so a new pair is held to the longest path.
            return self._pairs.get((benchmark, tuple(subjects)), self._highest[kind])
        # A lucky value must not become the mark that a healthy port then misses.
        worst = max if BENCHMARKS[benchmark].lower_is_better else min
        return worst(self._typical[kind], *(self._ends[end] for end in ends))

    def note_on_size(self, benchmark: str, subjects: Sequence[Subject], size_bytes: int) -> str:
        """Empty unless these nodes ran the job at a larger size before."""
        then = min(self._sizes.get(end, 0) for end in _ends(benchmark, subjects))
        # Some collectives round the size down to a multiple of the ranks.
        then_mib, now_mib = round(then / 2**20), round(size_bytes / 2**20)
        if now_mib >= then_mib:
            return ""
        return (
            f"The job ended at {now_mib} MiB, and at {then_mib} MiB in the baseline {self.name}; "
            "a smaller size may give a lower busbw"
        )


def _ends(benchmark: str, subjects: Sequence[Subject]) -> list[Hashable]:
    if subjects[0].hca:
        return [(benchmark, role, subject) for role, subject in enumerate(subjects)]
    return [(benchmark, len(subjects), subject) for subject in subjects]


def _is_latency(benchmark: str, subjects: Sequence[Subject]) -> bool:
    return bool(subjects[0].hca) and benchmark in BENCHMARKS and BENCHMARKS[benchmark].lower_is_better
