"""Which pictures a run gets."""

from dataclasses import dataclass, field

from railcheck.judge.benchmarks import COLLECTIVES
from railcheck.judge.subject import Subject
from railcheck.report.charts import collectives
from railcheck.report.charts.cells import FAULTS, shade
from railcheck.report.charts.drawing import Drawing
from railcheck.report.charts.heat_map import HeatMap, heat_map
from railcheck.report.charts.pair_matrix import pair_matrix
from railcheck.report.charts.spread import spread
from railcheck.report.port_values import current_transfers, port_values
from railcheck.report.results import Results
from railcheck.report.text import benchmark_title


@dataclass(slots=True)
class Gallery:
    heat_maps: list[HeatMap] = field(default_factory=list)
    """The first benchmark's, and each that shows a fault which those before it do not."""
    further_heat_maps: list[HeatMap] = field(default_factory=list)
    pair_matrix: Drawing | None = None
    spreads: list[Drawing] = field(default_factory=list)
    collectives: list[Drawing] = field(default_factory=list)


def gallery(results: Results) -> Gallery:
    pictures = Gallery()
    _add_ports(results, pictures)
    _add_collectives(results, pictures)
    return pictures


def _add_ports(results: Results, pictures: Gallery) -> None:
    nodes = [node for node in results.nodes if node.tested and node.rails]
    tested = {node.name for node in nodes}
    shown: set[Subject] = set()
    for benchmark, ports in port_values(results).items():
        values = {port: attempts.telling for port, attempts in ports.items() if port.node in tested}
        if not values:
            continue
        title = f"{benchmark_title(benchmark)}, {next(iter(values.values())).unit}"
        if results.coverage.pairing == "all" and not pictures.heat_maps:
            attempts = [m for m in current_transfers(results) if m.benchmark == benchmark]
            met = {end.node for attempt in attempts for end in attempt.subjects}
            names = [node.name for node in results.nodes if node.tested or node.name in met]
            pictures.pair_matrix = pair_matrix(benchmark_title(benchmark), names, attempts)
        faults = {port for port, attempt in values.items() if shade(attempt) in FAULTS}
        is_news = not pictures.heat_maps or not faults <= shown
        (pictures.heat_maps if is_news else pictures.further_heat_maps).append(heat_map(title, nodes, values))
        shown |= faults
        if drawing := spread(title, list(values.values()), "port"):
            pictures.spreads.append(drawing)


def _add_collectives(results: Results, pictures: Gallery) -> None:
    # Retests gather round the faults, and would drag the medians down.
    scheduled: dict[str, collectives.Jobs] = {n: {} for n, b in COLLECTIVES.items() if b.family == "nccl"}
    for m in results.measurements:
        if m.benchmark in scheduled and m.purpose == "scheduled" and m.without_rail is None:
            scheduled[m.benchmark].setdefault(len(m.subjects), []).append(m)
    for benchmark, jobs in scheduled.items():
        title = benchmark_title(benchmark)
        drawings = (
            collectives.by_size(f"{title} by message size", jobs),
            collectives.by_node_count(f"{title} by node count", jobs),
        )
        pictures.collectives += filter(None, drawings)
