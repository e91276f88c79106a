"""Bandwidth and latency by port, so that runs with different pairings compare."""

import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from statistics import NormalDist, fmean, median

from railcheck.judge.subject import Subject
from railcheck.report import text
from railcheck.report.compare.shifts import Place, Shift, Speeds, best_first, typical
from railcheck.report.port_values import PortAttempts, port_values, score
from railcheck.report.results import Measured, Results

_FEWEST_TO_ESTIMATE_NOISE = 8
_MAD_TO_DEVIATION = 1.4826
_CHANCE_OF_A_FALSE_ALARM = 1e-4

_Both = dict[Subject, tuple[PortAttempts, PortAttempts]]


@dataclass(frozen=True, slots=True)
class _Port:
    shift: Shift
    partner: Subject | None = None
    """Whom it met in its worse direction."""
    both_ways: float = 1
    """The share of the shift that its better direction shows too."""


def compare_ports(speeds: Speeds) -> None:
    after = port_values(speeds.new)
    bandwidths: defaultdict[Subject, list[_Port]] = defaultdict(list)
    listed: set[Place] = set()
    for benchmark, before in port_values(speeds.old).items():
        both = _matched(speeds, benchmark, before, after.get(benchmark, {}))
        if is_latency := speeds.sample(benchmark).lower_is_better:
            ports = _latencies(speeds, benchmark, both)
        else:
            ports = {port: _bandwidth(speeds, benchmark, port, *runs) for port, runs in both.items()}
        if not ports:
            continue
        shifts = [port.shift for port in ports.values()]
        speeds.add_median(benchmark, "all ports", [s.old for s in shifts], [s.new for s in shifts])
        outliers = _outliers(speeds, ports, speeds.tolerance(benchmark))
        speeds.shifts += outliers
        if not is_latency:
            listed.update(moved.place for moved in outliers)
            for subject, port in ports.items():
                bandwidths[subject].append(port)
    # The mean of a port's benchmarks has less noise, and so shows drops that no single one can.
    means = {subject: _mean(ports) for subject, ports in bandwidths.items() if len(ports) > 1}
    outliers = _outliers(speeds, means, speeds.tolerance_of("rdma"))
    speeds.shifts += [moved for moved in outliers if moved.place not in listed]


def _matched(
    speeds: Speeds, benchmark: str, before: dict[Subject, PortAttempts], after: dict[Subject, PortAttempts]
) -> _Both:
    """The ports with a result in both runs. Those that lost theirs are missing."""
    both, left_out = {}, speeds.left_out()
    for port, was in before.items():
        if port.node in left_out or was.worst_direction.value is None:
            continue
        now = after.get(port)
        if now and now.worst_direction.value is not None:
            both[port] = was, now
        elif now or not speeds.new.partial:
            speeds.missing.append((speeds.sample(benchmark).title, port))
    return both


def _outliers(speeds: Speeds, ports: dict[Subject, _Port], tolerance: float) -> list[Shift]:
    threshold = _threshold([port.shift.gain_pct for port in ports.values()], tolerance)
    if threshold >= tolerance + 0.5:
        speeds.raised[next(iter(ports.values())).shift.what] = threshold
    moved = [port for port in ports.values() if abs(port.shift.gain_pct) > threshold]
    return [port.shift for port in moved if not _follows(port, ports)]


def _follows(port: _Port, ports: dict[Subject, _Port]) -> bool:
    """Above its limit a slower port is not retested, and takes one direction of each partner with it."""
    partner = ports.get(port.partner) if port.partner else None
    if partner is None or partner.shift.gain_pct / port.shift.gain_pct < 0.5:
        return False
    return port.both_ways < min(0.75, partner.both_ways) and partner.both_ways > 0.5


def _threshold(gains: list[float], tolerance: float) -> float:
    """Among thousands of ports, noise alone carries a few past the tolerance. Allow up to twice as much."""
    if len(gains) < _FEWEST_TO_ESTIMATE_NOISE:
        return tolerance
    middle = median(gains)
    deviation = median(abs(gain - middle) for gain in gains) * _MAD_TO_DEVIATION
    deviation *= 1 + 1.5 / math.sqrt(len(gains))  # From few ports, the estimate itself is rough.
    reach = -NormalDist().inv_cdf(_CHANCE_OF_A_FALSE_ALARM / len(gains)) * deviation
    return min(2 * tolerance, max(tolerance, reach))


def _bandwidth(speeds: Speeds, benchmark: str, port: Subject, was: PortAttempts, now: PortAttempts) -> _Port:
    old, new = (min(map(typical, run.directions)) for run in (was, now))
    overall = speeds.shift(benchmark, port, old, new)
    # The run in which the port was slower tells whether both of its directions were.
    slower = now if new < old else was
    if len(slower.directions) < 2 or old == new:
        return _Port(overall)
    worse, better = sorted(slower.directions, key=typical)
    sender, receiver = max(worse, key=score).subjects
    return _Port(
        overall, receiver if sender == port else sender, (max(old, new) - typical(better)) / abs(new - old)
    )


def _mean(ports: list[_Port]) -> _Port:
    shifts = [port.shift for port in ports]
    old, new = fmean(s.old for s in shifts), fmean(s.new for s in shifts)
    mean = Shift(
        "mean bandwidth", shifts[0].place, old, new, shifts[0].unit, fmean(s.gain_pct for s in shifts)
    )
    most_moved = max(ports, key=lambda port: abs(port.shift.gain_pct))
    return _Port(mean, most_moved.partner, median(port.both_ways for port in ports))


def _latencies(speeds: Speeds, benchmark: str, both: _Both) -> dict[Subject, _Port]:
    """Crossing leaves adds more than the tolerance, so only like paths compare."""
    old_leaves, new_leaves, ports = _leaves(speeds.old), _leaves(speeds.new), {}
    for port, (was, now) in both.items():
        old, new = _by_path(port, was, old_leaves), _by_path(port, now, new_leaves)
        if shifts := [speeds.shift(benchmark, port, old[path], new[path]) for path in old if path in new]:
            # A round trip has no direction, so one unchanged path clears the port.
            ports[port] = _Port(min(shifts, key=lambda moved: abs(moved.gain_pct)))
    if unlike := len(both) - len(ports):
        count = text.counted(unlike, "port")
        speeds.notes.append(f"The latency of {count} is not compared, since the runs took unlike paths.")
    return ports


def _leaves(results: Results) -> dict[Subject, str]:
    ports = ((node, part) for node in results.nodes for part in node.parts if part.hca)
    return {Subject(node.name, part.hca): part.switch for node, part in ports if part.switch}


def _by_path(port: Subject, attempts: PortAttempts, leaves: dict[Subject, str]) -> dict[Hashable, float]:
    """By whether the partner shares the leaf, or by the partner itself where a leaf is unknown."""
    paths: defaultdict[Hashable, list[Measured]] = defaultdict(list)
    for attempt in attempts.sent + attempts.received:
        sender, receiver = attempt.subjects
        partner = receiver if sender == port else sender
        known = port in leaves and partner in leaves
        paths[leaves[port] == leaves[partner] if known else partner].append(attempt)
    return {path: typical(found) for path, found in paths.items() if best_first(found)}
