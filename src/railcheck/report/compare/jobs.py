"""What ran on one node or GPU, by that part; and larger jobs, by their scale."""

from collections import defaultdict

from railcheck.judge.subject import Subject
from railcheck.report.compare.shifts import Place, Shift, Speeds, best_first, typical
from railcheck.report.results import Measured, Results


def compare_jobs(speeds: Speeds) -> None:
    after, left_out = _jobs(speeds.new), speeds.left_out()
    single: defaultdict[str, list[Shift]] = defaultdict(list)
    unlike: dict[str, None] = {}
    for (benchmark, place), was in _jobs(speeds.old).items():
        now = after.get((benchmark, place), [])
        if not best_first(was) or (isinstance(place, Subject) and place.node in left_out):
            continue
        if not best_first(now):
            if now or not speeds.new.partial:
                speeds.missing.append((speeds.sample(benchmark).title, place))
        elif _methods(was) != _methods(now):
            unlike[speeds.sample(benchmark).title] = None
        elif isinstance(place, Subject):
            single[benchmark].append(speeds.shift(benchmark, place, typical(was), typical(now)))
        else:
            speeds.add_median(benchmark, place, best_first(was), best_first(now))
    speeds.notes += [f"The {title} is not compared where another program measured it." for title in unlike]
    for benchmark, shifts in single.items():
        speeds.shifts += [moved for moved in shifts if abs(moved.gain_pct) > speeds.tolerance(benchmark)]
        place = "all single nodes" if speeds.sample(benchmark).subjects[0].gpu is None else "all GPUs"
        speeds.add_median(benchmark, place, [s.old for s in shifts], [s.new for s in shifts])


def _methods(attempts: list[Measured]) -> set[str]:
    return {attempt.method for attempt in attempts if attempt.value is not None}


def _jobs(results: Results) -> dict[tuple[str, Place], list[Measured]]:
    jobs: defaultdict[tuple[str, Place], list[Measured]] = defaultdict(list)
    for m in results.measurements:
        if m.suite == "rdma" or not m.tolerance or m.purpose == "earlier" or m.without_rail is not None:
            continue
        if len(m.subjects) == 1:
            jobs[m.benchmark, m.subjects[0]].append(m)
        elif m.purpose == "scheduled":  # Retests gather round the faults.
            jobs[m.benchmark, f"jobs on {len(m.subjects):,} nodes"].append(m)
    return jobs
