"""The point-to-point benchmarks, perftest and osu_bw, in plain words."""

from collections.abc import Iterator

from railcheck.diagnose.explain.reading import Clue, Figure, Reading, counted, last_line_with, size_text
from railcheck.tools import osu, perftest
from railcheck.tools.perftest import Report

_ROW = r"^[ \t]{0,20}\d{1,12}[ \t]{1,40}\d"


def read_perftest(text: str) -> Reading:
    report = perftest.parse(text)
    problem = _problem(report)
    return Reading(
        tool="perftest",
        problem=problem,
        statements=(_setting(report), *_result(report)),
        figures={
            "rows": len(report.rows),
            "gbps": None if report.gbps is None else round(report.gbps, 6),
            "latency_us": report.latency_us,
        },
        clues=tuple(_clues(report)),
        finished_at=last_line_with(_ROW, text) if report.complete else 0,
        stall=None if report.complete else _stall(report),
        speed=_speed(report),
    )


def read_osu(text: str) -> Reading:
    report = osu.parse(text)
    memory = "GPU" if report.cuda else "host"
    return Reading(
        tool="osu_bw",
        problem=None if report.size_bytes >= 2**20 else "the table ends before a size that fills a link",
        statements=(
            f"MPI moved {report.gbps:.4g} Gb/s at {size_text(report.size_bytes)}, in {memory} memory.",
        ),
        figures={"gbps": round(report.gbps, 6)},
        finished_at=last_line_with(_ROW, text) if report.size_bytes >= 2**20 else 0,
        speed=Figure("mpi_gpu" if report.cuda else "mpi_host", report.gbps, report.size_bytes),
    )


def _problem(report: Report) -> str | None:
    if not report.rows:
        return "no row was measured"
    both_ends = report.tables == 2 and len(report.local) > 1 and set(report.local) == set(report.remote)
    if report.tables > 1 and not both_ends:
        return f"there are {report.tables} runs, so there is no single result"
    if not report.complete:
        return "the table is cut short or damaged, or the run failed"
    return None


def _speed(report: Report) -> Figure | None:
    sizes = [row.size_bytes for row in report.rows]
    if report.gbps is not None:
        return Figure("write", report.gbps, max(sizes), hca=report.device, both_ways=report.bidirectional)
    if report.latency_us is not None:
        benchmark = "latency" if report.verb == "write" else None
        return Figure(benchmark, report.latency_us, min(sizes), hca=report.device)
    return None


def _stall(report: Report) -> Clue:
    if report.rows:
        return Clue("The table has no closing rule. Unless the log was cut, the run hung or was stopped.")
    if any(_clues(report)):
        return Clue("The output stops before the first row.")
    if not report.remote:
        return Clue(
            "The output stops before the peer's address. Unless the log was cut, the ends never met.",
            ("control-connection-failed",),
        )
    return Clue(
        "The ends met, and no row followed. Unless the log was cut, the transfer hung. "
        "Read the peer's output.",
        ("gid-index-wrong", "mtu-path-too-small", "rail-unreachable"),
    )


def _setting(report: Report) -> str:
    parts = (
        report.title or "A table without its heading",
        report.device and f"device {report.device}",
        report.link_type and f"link type {report.link_type}",
        report.mtu and f"MTU {report.mtu}",
        report.gid_index is not None and f"GID index {report.gid_index}",
        report.queue_pairs and counted(report.queue_pairs, "queue pair"),
    )
    return ", ".join(part for part in parts if part) + "."


def _result(report: Report) -> Iterator[str]:
    sizes = [row.size_bytes for row in report.rows]
    if report.gbps is not None:
        yield f"Average bandwidth: {round(report.gbps, 2) or report.gbps:g} Gb/s at {size_text(max(sizes))}."
        if report.bidirectional:
            yield "That is the sum of both directions."
        yield "A healthy port gives at least 90% of its rate in each direction, at large sizes."
    if report.latency_us is not None:
        yield f"Average latency: {report.latency_us:g} us at {size_text(min(sizes))}."
        yield "A read takes a whole round trip; write and send report half of one."


def _clues(report: Report) -> Iterator[Clue]:
    if report.complete:
        return
    gids = [address.gid for address in report.local if address.gid is not None]
    if any(gid.is_unspecified for gid in gids):
        yield Clue("The local GID is all zeros.", ("gid-empty-in-container",))
    elif report.link_type == "Ethernet" and any(gid.is_link_local for gid in gids):
        yield Clue("The local GID is link-local, which cannot be routed.", ("gid-index-wrong",))
