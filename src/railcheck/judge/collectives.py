"""Read a launched job: first whether it tested the fabric, then its value."""

from collections import Counter, defaultdict
from contextlib import suppress

from railcheck.inventory.model import NodeSpec
from railcheck.judge.benchmarks import COLLECTIVES, is_mpi, largest_bytes
from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import Fleet
from railcheck.judge.records import Attempt, Collective
from railcheck.judge.result import Problem, Result, lost_node, why_it_failed
from railcheck.judge.subject import Subject
from railcheck.tools import Unreadable, nccl_log, nccl_tests, osu, signatures

_SMALLEST_SHARE_OF_SIZE = 4
"""GPU memory may cap the size. A quarter of what was asked still fills the links."""


def hcas_of(node: NodeSpec, job: Collective) -> list[tuple[str, int]]:
    return [(port.hca, port.number) for port in node.rails if port.rail != job.without_rail]


def read_collective(attempt: Attempt, job: Collective, fleet: Fleet) -> Result:
    if problem := lost_node(attempt):
        return Result(problem=problem)
    if attempt.launch_error:
        cause, message = attempt.launch_error
        return Result(problem=Problem(message, cause))
    ran = attempt.outputs["job"]
    try:
        return _read_osu(attempt, job) if is_mpi(job) else _read_nccl(attempt, job, fleet)
    except Unreadable:
        return Result(problem=why_it_failed(COLLECTIVES[job.benchmark].program, [ran], launched=True))


def _read_osu(attempt: Attempt, job: Collective) -> Result:
    _, output = attempt.outputs["job"]
    report = osu.parse(output.stdout)
    if not output.ok:
        raise Unreadable("osu_bw failed")
    if report.size_bytes != osu.SIZE_BYTES or report.cuda != (job.benchmark == "mpi_gpu"):
        return Result(problem=Problem("osu_bw used another size or kind of buffer", "benchmark-invalid"))
    return Result(report.gbps)


def _read_nccl(attempt: Attempt, job: Collective, fleet: Fleet) -> Result:
    _, output = attempt.outputs["job"]
    report = nccl_tests.parse(output.stdout)
    if report.ran_alone:
        message = "each process ran alone and printed its own table, as in a build without MPI"
        return Result(problem=Problem(message, "nccl-tests-without-mpi"))
    if report.wrong_values:
        return Result(
            problem=Problem("the collective returned wrong values", "nccl-wrong-values", fault=True)
        )
    if not (report.complete and output.ok and report.largest):
        raise Unreadable("nccl-tests did not finish")
    nodes_by_host = _nodes_by_host(attempt, job, fleet)
    problem = _wrong_shape(report, job, fleet, nodes_by_host)
    if not problem and len(job.nodes) > 1:
        problem = _wrong_path(output.text, job, fleet, nodes_by_host)
    if problem:
        return Result(problem=problem)
    return Result(report.largest.busbw, curve=tuple((row.size_bytes, row.busbw) for row in report.rows))


def _short(host: str) -> str:
    return host.partition(".")[0]


def _nodes_by_host(attempt: Attempt, job: Collective, fleet: Fleet) -> dict[str, list[str]]:
    """Ranks print the node's own idea of its name, or their pod's."""
    hosts = {node: host for host, node in attempt.hosts.items()}
    nodes: defaultdict[str, list[str]] = defaultdict(list)
    for name in job.nodes:
        if name not in hosts:
            with suppress(NotChecked):
                hosts[name] = fleet.node(name).hostname
        nodes[_short(hosts.get(name, name))].append(name)
    return nodes


def _wrong_shape(
    report: nccl_tests.Report, job: Collective, fleet: Fleet, nodes_by_host: dict[str, list[str]]
) -> Problem | None:
    gpus = fleet.inventory.gpus_per_node(job.nodes)
    expected = Counter({host: gpus * len(nodes) for host, nodes in nodes_by_host.items()})
    seen = Counter(report.ranks_per_host)
    wanted_bytes = largest_bytes(job, gpus, fleet.inventory.document)
    reached = max(row.size_bytes for row in report.rows)
    # Some collectives round the size down to a multiple of the ranks.
    least = wanted_bytes / (_SMALLEST_SHARE_OF_SIZE if report.reduced_to_bytes else 1) * 0.99
    if seen != expected or report.ranks != expected.total():
        odd = ", ".join(sorted((seen - expected) + (expected - seen))[:8])
        mistake = f"ran {report.ranks} ranks on {len(seen)} hosts, not {expected.total()} on {len(expected)}"
        mistake += f" (differing: {odd})" if odd else ""
    elif report.collective and f"{report.collective}_perf" != COLLECTIVES[job.benchmark].program:
        mistake = f"ran {report.collective} instead"
    elif reached < least:
        mistake = f"ended at {reached} bytes, not {wanted_bytes}; if GPU memory is short, set nccl.max_bytes"
    elif not report.checked:
        mistake = "did not check its values"
    else:
        return None
    return Problem(f"nccl-tests {mistake}", "benchmark-invalid")


def _wrong_path(
    text: str, job: Collective, fleet: Fleet, nodes_by_host: dict[str, list[str]]
) -> Problem | None:
    logged = {_short(host): log for host, log in nccl_log.parse(text).hosts.items()}
    logs = {name: logged.get(host) for host, names in nodes_by_host.items() for name in names}
    if on_tcp := [name for name, log in logs.items() if log and log.transport == "socket"]:
        return _fell_back(text, on_tcp, logs)
    if any(log is None or log.transport != "rdma" or not log.via_net for log in logs.values()):
        return Problem("NCCL's log does not show that every node used RDMA", "benchmark-invalid")
    hosts = {name: log for name, log in logs.items() if log}
    if job.benchmark != "site_all_reduce" and (problem := _wrong_hcas(job, fleet, hosts)):
        return problem
    staged = [
        name for name, log in hosts.items() if fleet.inventory.nodes[name].expect.gpudirect and not log.gdrdma
    ]
    if staged:
        message = "NCCL staged its data through host memory: no channel used GPUDirect RDMA"
        return Problem(message, "peermem-missing", True, tuple(map(Subject, staged)), from_error_text=True)
    return None


def _fell_back(text: str, on_tcp: list[str], logs: dict[str, nccl_log.Host | None]) -> Problem:
    causes = (cause for match in signatures.match(text) for cause in match.signature.causes)
    cause = next((cause for cause in causes if cause.startswith("socket-fallback")), "socket-fallback")
    without_devices = [name for name in on_tcp if (log := logs[name]) and not log.hcas]
    message = "NCCL fell back to TCP sockets, so the run did not use the RDMA fabric"
    return Problem(message, cause, fault=True, at=tuple(map(Subject, without_devices or on_tcp)))


def _wrong_hcas(job: Collective, fleet: Fleet, hosts: dict[str, nccl_log.Host]) -> Problem | None:
    for name, log in hosts.items():
        declared = {f"{hca}:{port}" for hca, port in hcas_of(fleet.inventory.nodes[name], job)}
        if unused := sorted(declared - set(log.hcas)):
            return Problem(f"NCCL did not use {', '.join(unused)}", "nccl-hca-unused", True, (Subject(name),))
        if extra := sorted(set(log.hcas) - declared):
            return Problem(
                f"NCCL also used {', '.join(extra)}", "storage-nic-selected", True, (Subject(name),)
            )
    return None
