"""Read a perftest run: first whether it measured what was meant, then its value."""

from dataclasses import replace

from railcheck.judge.benchmark import Task
from railcheck.judge.catalogue.perftest.commands import client_sends
from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import Port
from railcheck.judge.records import Attempt, Request
from railcheck.judge.result import Problem, Result, why_it_failed
from railcheck.tools import Unreadable, perftest


def read_transfer(options: perftest.Options, task: Task, attempt: Attempt) -> Result:
    outputs = [attempt.outputs[role] for role in ("client", "server") if role in attempt.outputs]
    try:
        client, server = (perftest.parse(output.text) for _, output in outputs if output.ok)
    except (Unreadable, ValueError):
        return Result(problem=why_it_failed(options.tool, outputs))
    if not client.complete or client.tables != 1:
        return Result(problem=why_it_failed(options.tool, outputs))
    sender, receiver = task.ports
    ports = (sender, receiver) if client_sends(options) else (receiver, sender)
    if mistake := _wrong_ends(client, server, ports) or _wrong_load(client, options):
        return Result(problem=Problem(f"{options.tool} {mistake}", "benchmark-invalid"))
    if problem := _small_mtu(client, ports) or _untimed(client, server, options):
        return Result(problem=problem)
    if options.latency:
        return Result(client.latency_us)
    directions = 2 if options.bidirectional else 1
    timed = (row for row in client.rows if row.gbps or not client.clock_failed)
    curve = tuple((row.size_bytes, (row.gbps or 0) / directions) for row in timed)
    return Result(curve[-1][1], curve=curve if options.all_sizes else ())


def read_flows(options: perftest.Options, task: Task, attempt: Attempt, flows: list[Request]) -> Result:
    """Their sum. It stands only if each flow that was started gave a figure."""
    results = []
    for number, flow in enumerate(flows):
        if outputs := attempt.outputs_of_flow(number):
            results.append(
                read_transfer(options, replace(task, request=flow), replace(attempt, outputs=outputs))
            )
    if spoilt := next((result for result in results if result.problem), None):
        return spoilt
    figures = tuple(result.value or 0 for result in results)
    return Result(sum(figures), flows=figures)


def _wrong_ends(client: perftest.Report, server: perftest.Report, ports: tuple[Port, Port]) -> str | None:
    for report, port in zip((client, server), ports, strict=True):
        if report.device != port.spec.hca:
            return f"used the device {report.device} on {port.node.name}, not {port.spec.hca}"
    if not client.remote or client.remote != server.local:
        return "reached another server than the one that this run started"
    return None


def _wrong_load(client: perftest.Report, options: perftest.Options) -> str | None:
    if (
        client.verb is None
        or client.verb not in options.tool
        or client.bidirectional != options.bidirectional
    ):
        return f"ran another test: {client.title}"
    if (client.latency_us if options.latency else client.gbps) is None:
        return "printed another kind of table"
    wanted = perftest.LARGEST_BYTES if options.all_sizes else options.size_bytes
    if (reached := client.rows[-1].size_bytes) != wanted:
        return f"ended at {reached} bytes, not {wanted}"
    if client.mtu is None:
        return "did not print its MTU"
    return None


def _untimed(client: perftest.Report, server: perftest.Report, options: perftest.Options) -> Problem | None:
    """A row of 0 would accuse a healthy link. So would a bidirectional sum with one half of 0."""
    if options.bidirectional:
        spoilt = client.clock_failed or server.clock_failed
    else:
        spoilt = client.clock_failed and client.gbps == 0
    message = f"{options.tool} could not time the CPU's clock, as happens on a busy node"
    return Problem(message, "benchmark-failed") if spoilt else None


def _small_mtu(client: perftest.Report, ports: tuple[Port, Port]) -> Problem | None:
    """The ends settle silently on the smaller MTU, and the speed then says nothing about the design."""
    if ports[0].spec.rail is None:  # `fabric.mtu` is the rails'.
        return None
    wanted = ports[0].design_rdma_mtu
    if client.mtu is None or client.mtu >= wanted:
        return None
    at = tuple(port.subject for port in ports if _below(port, wanted))
    message = f"the transfer ran at an RDMA MTU of {client.mtu}, not {wanted}"
    return Problem(message, "mtu-mismatch-hosts", fault=True, at=at)


def _below(port: Port, mtu: int) -> bool:
    try:
        return port.rdma_mtu < mtu
    except NotChecked:
        return False
