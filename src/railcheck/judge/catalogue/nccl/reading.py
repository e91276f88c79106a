"""Read a collective's job: first whether it tested the fabric, then its value."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace

from railcheck.judge.benchmark import Task
from railcheck.judge.catalogue.nccl.path import Hosts, fell_back, if_on_the_rails
from railcheck.judge.catalogue.nccl.ranks import read_ranks, wrong_values
from railcheck.judge.catalogue.nccl.sizes import largest_bytes
from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import Fleet
from railcheck.judge.records import Attempt, Request
from railcheck.judge.result import Problem, Result, why_it_failed
from railcheck.judge.subject import Subject
from railcheck.tools import Unreadable, direct, nccl_log, nccl_tests

NCCL_TESTS = "nccl-tests"

_SMALLEST_SHARE_OF_SIZE = 4
"""GPU memory may cap the size. A quarter of what was asked still fills the links."""
_ONE_CHANNEL_KEPT = "NCCL_DEBUG_SUBSYS=INIT,NET"
"""Marks a run of the first release, which kept one direct and one staged channel of each host."""


def read_collective(program: str, task: Task, attempt: Attempt) -> Result:
    job, fleet, ran = task.request, task.fleet, attempt.outputs["job"]
    if direct.is_collective(ran[1].argv):
        return read_ranks(program.removesuffix("_perf"), task, attempt)
    try:
        return replace(_read_table(program, attempt, job, fleet), method=NCCL_TESTS)
    except Unreadable:
        problem = why_it_failed(program, [ran], launched=True)
    if problem.cause == "benchmark-failed" and len(job.nodes) > 1:  # TCP is slow enough to pass for a hang.
        text = ran[1].text
        problem = fell_back(text, _logged(text, _nodes_by_host(attempt, job, fleet))) or problem
    if problem.cause == "gpus-hidden" and (short := _short_of_gpus(job, fleet)):
        problem = replace(problem, cause="gpu-missing", at=short)
    return Result(problem=problem)


def _short_of_gpus(job: Request, fleet: Fleet) -> tuple[Subject, ...]:
    """The nodes on which nvidia-smi lacks a GPU too. Only Kubernetes starts a job on those."""
    short = []
    for name in job.nodes:
        try:
            _ = fleet.node(name).gpus
        except NotChecked as refusal:
            if refusal.cause == "gpu-missing":
                short.append(Subject(name))
    return tuple(short)


def _read_table(program: str, attempt: Attempt, job: Request, fleet: Fleet) -> Result:
    output = attempt.output
    report = nccl_tests.parse(output.stdout)
    if report.ran_alone:
        message = "each process ran alone and printed its own table, as in a build without MPI"
        return Result(problem=Problem(message, "nccl-tests-without-mpi"))
    if report.wrong_values:
        return wrong_values("the collective returned wrong values")
    if not (report.complete and output.ok and report.largest):
        raise Unreadable("nccl-tests did not finish")
    nodes_by_host = _nodes_by_host(attempt, job, fleet)
    if problem := _wrong_shape(program, report, job, fleet, nodes_by_host):
        return Result(problem=problem)
    result = Result(report.largest.busbw, curve=tuple((row.size_bytes, row.busbw) for row in report.rows))
    if len(job.nodes) == 1:
        return result
    hosts = _logged(output.text, nodes_by_host)
    if hosts and _ONE_CHANNEL_KEPT in output.command_line:
        hosts = {name: replace(host, staged_hcas=()) for name, host in hosts.items()}
        result = replace(result, note="This run's log shows GPUDirect by node, and not by HCA")
    return if_on_the_rails(result, output.text, job, fleet.inventory, hosts)


def _logged(text: str, nodes_by_host: dict[str, list[str]]) -> Hosts:
    logged = {_short(host): log for host, log in nccl_log.parse(text).hosts.items()}
    return {name: logged[host] for host, names in nodes_by_host.items() if host in logged for name in names}


def _short(host: str) -> str:
    return host.partition(".")[0]


def _nodes_by_host(attempt: Attempt, job: Request, fleet: Fleet) -> dict[str, list[str]]:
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
    program: str, report: nccl_tests.Report, job: Request, fleet: Fleet, nodes_by_host: dict[str, list[str]]
) -> Problem | None:
    gpus = fleet.inventory.gpus_per_node(job.nodes)
    expected = Counter({host: gpus * len(nodes) for host, nodes in nodes_by_host.items()})
    seen = Counter(report.ranks_per_host)
    wanted_bytes = largest_bytes(fleet.inventory, job, fleet)
    reached = max(row.size_bytes for row in report.rows)
    # Some collectives round the size down to a multiple of the ranks.
    least = wanted_bytes / (_SMALLEST_SHARE_OF_SIZE if report.reduced_to_bytes else 1) * 0.99
    if seen != expected or report.ranks != expected.total():
        odd = ", ".join(sorted((seen - expected) + (expected - seen))[:8])
        mistake = f"ran {report.ranks} ranks on {len(seen)} hosts, not {expected.total()} on {len(expected)}"
        mistake += f" (differing: {odd})" if odd else ""
    elif report.collective and f"{report.collective}_perf" != program:
        mistake = f"ran {report.collective} instead"
    elif reached < least:
        mistake = f"ended at {reached} bytes, not {wanted_bytes}; if GPU memory is short, set nccl.max_bytes"
    elif not report.checked:
        mistake = "did not check its values"
    else:
        return None
    return Problem(f"nccl-tests {mistake}", "benchmark-invalid")
