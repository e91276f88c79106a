"""Which pictures a run gets."""

from dataclasses import dataclass, field

from railcheck.judge.subject import Subject
from railcheck.report.charts import collectives
from railcheck.report.charts.cells import FAULTS, shade
from railcheck.report.charts.drawing import Drawing
from railcheck.report.charts.heat_map import HeatMap, heat_map
from railcheck.report.charts.pair_matrix import pair_matrix
from railcheck.report.charts.spread import spread
from railcheck.report.port_values import current_transfers, part_values
from railcheck.report.results import Results
from railcheck.report.text import counted


@dataclass(slots=True)
class Gallery:
    heat_maps: list[HeatMap] = field(default_factory=list)
    """The first of ports, of GPUs and of nodes, and each that shows a fault which those before it do not."""
    further_heat_maps: list[HeatMap] = field(default_factory=list)
    pair_matrix: Drawing | None = None
    spreads: list[Drawing] = field(default_factory=list)
    collectives: list[Drawing] = field(default_factory=list)
    jobs_without_result: list[str] = field(default_factory=list)


def gallery(results: Results) -> Gallery:
    pictures = Gallery()
    _add_parts(results, pictures)
    _add_collectives(results, pictures)
    return pictures


def _add_parts(results: Results, pictures: Gallery) -> None:
    shown: set[Subject] = set()
    nouns: set[str] = set()
    tested = {node.name for node in results.nodes if node.tested}
    for benchmark, parts in part_values(results).items():
        values = {part: attempt for part, attempt in parts.items() if part.node in tested}
        if not values:
            continue
        part, sample = next(iter(values.items()))
        title, noun = (
            f"{sample.title}, {sample.unit}",
            "port" if part.hca else "node" if part.gpu is None else "GPU",
        )
        nodes = [node for node in results.nodes if node.tested and (node.rails or not part.hca)]
        if results.coverage.pairing == "all" and part.hca and not pictures.pair_matrix:
            attempts = [m for m in current_transfers(results) if m.benchmark == benchmark]
            met = {end.node for attempt in attempts for end in attempt.subjects}
            names = [node.name for node in results.nodes if node.tested or node.name in met]
            pictures.pair_matrix = pair_matrix(sample.title, names, attempts)
        faults = {port for port, attempt in values.items() if shade(attempt) in FAULTS}
        is_news = noun not in nouns or not faults <= shown
        (pictures.heat_maps if is_news else pictures.further_heat_maps).append(heat_map(title, nodes, values))
        shown |= faults
        nouns.add(noun)
        if sample.tolerance and (drawing := spread(title, list(values.values()), noun)):
            pictures.spreads.append(drawing)


def _add_collectives(results: Results, pictures: Gallery) -> None:
    # Retests gather round the faults, and would drag the medians down.
    scheduled: dict[str, collectives.Jobs] = {}
    for m in results.measurements:
        if m.tolerance == "nccl" and m.purpose == "scheduled" and m.without_rail is None:
            scheduled.setdefault(m.title, {}).setdefault(len(m.subjects), []).append(m)
    for title, jobs in scheduled.items():
        drawings = (
            collectives.by_size(f"{title} by message size", jobs),
            collectives.by_node_count(f"{title} by node count", jobs),
        )
        pictures.collectives += filter(None, drawings)
        for count, attempts in sorted(jobs.items()):
            if lost := sum(each.value is None for each in attempts):
                pictures.jobs_without_result.append(
                    f"{title} on {counted(count, 'node')}: {counted(lost, 'job')}"
                )
