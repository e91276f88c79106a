"""An nccl-tests log in plain words."""

from collections.abc import Iterator

from railcheck.diagnose.explain.reading import (
    MOST_LISTED,
    OUTLIVED,
    Clue,
    Reading,
    counted,
    listed,
    size_text,
)
from railcheck.tools import Unreadable, nccl_log, nccl_tests
from railcheck.tools.nccl_log import Log
from railcheck.tools.nccl_tests import Report, Row

_FALLBACKS = frozenset({"socket-fallback", "socket-fallback-no-devices", "socket-fallback-no-libibverbs"})
_SATURATING_BYTES = 256 * 2**20
_AVERAGE_CAVEAT = "is a mean over every size, tiny ones included. Judge busbw at the largest size instead."


def read(text: str) -> Reading:
    log = nccl_log.parse(text)
    try:
        report = nccl_tests.parse(text)
    except Unreadable:
        if not log.hosts:
            raise
        figures = {"transport": log.transport}
        problem = "this is NCCL's own log, with no table"
        return Reading("nccl", problem, tuple(_network(log)), figures, tuple(_log_clues(log)))
    if report.tables > 1:
        return _several(report, nccl_tests.parse_all(text), log)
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
        ruled_out=_ruled_out(report, log),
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
    staged = [name for name, host in log.hosts.items() if host.transport == "rdma" and host.staged]
    if staged:
        yield Clue(
            f"Channels of {listed(staged)} lack GDRDMA, so data passes through host memory.",
            ("peermem-missing",),
        )
    if len(log.versions) > 1:
        yield Clue(f"The log names NCCL versions {listed(log.versions)}.", ("nccl-version-mismatch",))
    if log.transport == "socket":
        yield Clue("Traffic between hosts goes over TCP.", ("socket-fallback",))


def _ruled_out(report: Report, log: Log) -> frozenset[str]:
    if not report.complete:
        return frozenset()
    # A plugin can bring its own RDMA where NCCL's built-in code finds no device.
    other_network = log.transport != "socket" and any(host.network for host in log.hosts.values())
    stayed_inside = len(report.hosts) == 1 and not any(host.via_net for host in log.hosts.values())
    return OUTLIVED | _FALLBACKS if other_network or stayed_inside else OUTLIVED
