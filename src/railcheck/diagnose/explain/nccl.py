"""An nccl-tests log in plain words."""

import re
from collections.abc import Iterator
from dataclasses import replace

from railcheck.diagnose.explain.reading import (
    MOST_LISTED,
    Clue,
    Figure,
    Reading,
    counted,
    last_line_with,
    listed,
    size_text,
)
from railcheck.tools import Unreadable, nccl_log, nccl_tests
from railcheck.tools.nccl_log import Log
from railcheck.tools.nccl_tests import Report, Row

_FALLBACKS = frozenset({"socket-fallback", "socket-fallback-no-devices", "socket-fallback-no-libibverbs"})
_SATURATING_BYTES = 256 * 2**20
_PROGRAM = re.compile(r"\b([a-z_]{1,20}?)_perf")
_RING = re.compile(r"NCCL_ALGO(?:=| set by environment to )ring\b(?!,)", re.IGNORECASE)
_AVERAGE_CAVEAT = "is a mean over every size, tiny ones included. Judge busbw at the largest size instead."
_START_UP_STALL = Clue(
    "The output stops before the table. Unless the log was cut, "
    "the ranks hung while connecting to each other.",
    ("bootstrap-ifname-differs", "mpi-picks-docker0", "firewall-blocks-bootstrap"),
)


def read(text: str) -> Reading:
    log = nccl_log.parse(text)
    try:
        report = nccl_tests.parse(text)
    except Unreadable:
        if not log.hosts:
            raise
        figures = {"transport": log.transport}
        problem = "this is NCCL's own log, with no table"
        clues = tuple(_log_clues(log))
        return Reading(
            "nccl", problem, tuple(_network(log)), figures, clues, _ruled_out(log), stall=_log_stall(text)
        )
    finished_at = 0 if report.failed or report.wrong_values else last_line_with("Avg bus bandwidth", text)
    if report.tables > 1:
        return replace(_several(report, nccl_tests.parse_all(text), log), finished_at=finished_at)
    largest = report.largest
    return Reading(
        tool="nccl-tests",
        problem=_problem(report),
        statements=(_summary(report), *_caveats(report), *_network(log)),
        figures={
            "ranks": report.ranks or None,
            "hosts": len(report.hosts) or None,
            "rows": len(report.rows),
            "size_bytes": largest.size_bytes if largest else None,
            "busbw": largest.busbw if largest else None,
            "transport": log.transport,
        },
        clues=(*_table_clues(report), *_log_clues(log)),
        ruled_out=_ruled_out(log, one_host=len(report.hosts) == 1 and (report.failed or "busbw" in text)),
        finished_at=finished_at,
        stall=None if finished_at or report.wrong_values else _stall(report, text),
        speed=_speed(report, largest, text) if largest else None,
    )


def _several(whole: Report, runs: tuple[Report, ...], log: Log) -> Reading:
    averages = [f"{run.average_busbw:g}" for run in runs if run.average_busbw is not None]
    problem = f"there are {whole.tables} runs, so there is no single result"
    if whole.ran_alone:
        problem = f"{whole.tables} processes each ran alone, so nothing passed between them"
        statements = [f"Every one calls itself rank 0, on {listed(whole.hosts)}."]
    elif whole.rows:
        statements = [
            f"Run {number}: {_summary(run) if run.tables == 1 else 'mixed up with another run.'}"
            for number, run in enumerate(runs[:MOST_LISTED], 1)
        ]
    else:
        statements = [f"Only footers are here, with averages of {listed(averages)} GB/s."] if averages else []
    if averages and not whole.ran_alone:
        statements.append(f"A footer's average {_AVERAGE_CAVEAT}")
    return Reading(
        tool="nccl-tests",
        problem=problem,
        statements=tuple(statements),
        figures={"transport": log.transport},
        clues=(*_table_clues(whole), *_log_clues(log)),
    )


def _problem(report: Report) -> str | None:
    if report.wrong_values:
        return "the collective gave wrong values"
    if not report.rows:
        return "no row was measured"
    if not report.complete:
        return "the table is cut short or damaged, or the run failed"
    if report.ranks == 1:
        return "a single rank exchanges no data"
    return None


def _summary(report: Report) -> str:
    what = report.collective or "A collective"
    if report.ranks:
        what += f" on {counted(report.ranks, 'rank')} across {counted(len(report.hosts), 'host')}"
    if not report.largest:
        return f"{what}, with no rows."
    return f"{what}: {report.largest.busbw:g} GB/s busbw at {size_text(report.largest.size_bytes)}."


def _caveats(report: Report) -> Iterator[str]:
    if report.average_busbw and len(report.rows) != 1:
        yield f"The footer's {report.average_busbw:g} GB/s {_AVERAGE_CAVEAT}"
    if report.reduced_to_bytes:
        yield f"GPU memory capped the sizes at {size_text(report.reduced_to_bytes)}."
    if report.largest:
        yield from _result_caveats(report, report.largest)


def _result_caveats(report: Report, largest: Row) -> Iterator[str]:
    best = max(report.rows, key=lambda row: row.busbw)
    if largest.busbw < 0.75 * best.busbw:
        yield f"busbw should level off, but falls from {best.busbw:g} GB/s at {size_text(best.size_bytes)}."
    if largest.size_bytes < _SATURATING_BYTES:
        yield "The largest size may be too small to fill a fast network. Try -e 8G."
    if not report.checked:
        yield "Values were not checked, whatever the footer says. Run with -c 1."
    if not report.ranks:
        yield "The device list is missing, so the ranks and hosts are unknown."
    if len(report.hosts) == 1:
        yield "All ranks are on one host, so this says nothing about the fabric."
    if len(report.hosts) == 2 and report.ranks > 2 and report.collective in (None, "all_reduce"):
        yield "On two hosts all_reduce can show nearly twice the network's rate, unless NCCL_ALGO=Ring."


def _network(log: Log) -> Iterator[str]:
    networks = sorted({host.network for host in log.hosts.values() if host.network})
    hcas = sorted({hca for host in log.hosts.values() for hca in host.hcas})
    if log.transport == "socket":
        hosts = (name for name, host in log.hosts.items() if host.transport == "socket")
        yield f"NCCL chose TCP, not RDMA, on {listed(hosts)}."
    elif log.transport == "rdma":
        yield f"NCCL chose RDMA{f', with {listed(hcas)}' if hcas else ''}."
    elif networks:
        yield f"NCCL chose the network {listed(networks)}, which may or may not be RDMA."
    else:
        yield "The log does not say whether NCCL used RDMA or TCP. NCCL_DEBUG=INFO shows it."


def _table_clues(report: Report) -> Iterator[Clue]:
    if report.ran_alone:
        yield Clue("The processes never joined into one job.", ("nccl-tests-without-mpi",))
    if report.wrong_values and not report.out_of_bounds:
        yield Clue("The #wrong column is not 0.", ("nccl-wrong-values",))


def _log_clues(log: Log) -> Iterator[Clue]:
    for name, host in log.hosts.items():
        if host.staged_hcas:
            yield Clue(
                f"On {name}, {listed(host.staged_hcas)} sent through host memory.", ("nccl-hca-staged",)
            )
            break
    staged = [
        name
        for name, host in log.hosts.items()
        if host.hcas and host.transport == "rdma" and host.staged and not host.staged_hcas
    ]
    if staged:
        yield Clue(
            f"Channels of {listed(staged)} lack GDRDMA, so data passes through host memory.",
            ("peermem-missing",),
        )
    if len(log.versions) > 1:
        yield Clue(f"The log names NCCL versions {listed(log.versions)}.", ("nccl-version-mismatch",))
    if log.transport == "socket":
        yield Clue("Traffic between hosts goes over TCP.", ("socket-fallback",))


def _ruled_out(log: Log, *, one_host: bool = False) -> frozenset[str]:
    # A plugin can bring its own RDMA where NCCL's built-in code finds no device.
    other_network = log.transport != "socket" and any(host.network for host in log.hosts.values())
    stayed_inside = one_host and not any(host.via_net for host in log.hosts.values())
    return _FALLBACKS if other_network or stayed_inside else frozenset()


def _speed(report: Report, largest: Row, text: str) -> Figure:
    # Old versions do not name the collective. Only all_reduce shows in its figures; a command line may help.
    programs = set(_PROGRAM.findall(text))
    named = report.collective or (programs.pop() if len(programs) == 1 else None)
    looks_reduced = largest.algbw and report.ranks > 2 and largest.busbw / largest.algbw > 1.2
    benchmark = named or ("all_reduce" if looks_reduced else None)
    return Figure(
        benchmark,
        largest.busbw,
        largest.size_bytes,
        report.ranks_per_host,
        ring_forced=bool(_RING.search(text)),
    )


def _stall(report: Report, text: str) -> Clue | None:
    if report.largest and "busbw" not in text:
        return None  # Rows without their header are an excerpt.
    if report.largest:
        size = size_text(report.largest.size_bytes)
        return Clue(
            f"The table stops at {size}, with no footer. Unless the log was cut, the run hung or was killed."
        )
    if "busbw" not in text:
        return _START_UP_STALL
    hung = "The table has a header and no row. Unless the log was cut, the first collective hung"
    if len(report.hosts) == 1:
        return Clue(
            f"{hung}. On one host that points at peer-to-peer copies: try NCCL_P2P_DISABLE=1.",
            ("acs-enabled", "iommu-translating"),
        )
    return Clue(
        f"{hung}. Try each host alone, then NCCL_IB_DISABLE=1 and NCCL_NET_GDR_LEVEL=0, to find the path.",
        ("gid-index-wrong", "acs-enabled", "cross-rail-unreachable", "bootstrap-ifname-differs"),
    )


def _log_stall(text: str) -> Clue:
    if "Init COMPLETE" not in text:
        return Clue("NCCL's start-up does not complete in this log. Unless the log was cut, it hung there.")
    return Clue(
        "NCCL started up. If the job then hung, run nccl-tests on the same nodes, and try NCCL_P2P_DISABLE=1 "
        "and NCCL_IB_DISABLE=1 in turn."
    )
