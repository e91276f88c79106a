"""`railcheck plan`: what a run would do, from the inventory alone."""

import shlex
from collections.abc import Iterator, Sequence
from typing import cast

from railcheck.inventory.model import Inventory, PortSpec
from railcheck.inventory.ranges import fold
from railcheck.judge.benchmarks import BENCHMARKS, sender_is_client
from railcheck.judge.checking import NotChecked, quantity
from railcheck.judge.limits import absolute_bound, ends
from railcheck.judge.records import Records, Request, Transfer
from railcheck.measure.assessor import Assessor
from railcheck.measure.commands import Endpoint, job_for, perftest_command
from railcheck.measure.estimate import Step, steps_for
from railcheck.measure.launchers import describe
from railcheck.measure.redaction import Redactor
from railcheck.measure.schedule import SERIES
from railcheck.measure.scope import Scope
from railcheck.measure.waves import Waves
from railcheck.report.durations import spoken

_NOTES = """
GID, PKEY and GPU_PCI stand for values that are read from each node, as is the need for --use_cuda_dmabuf.
Ports that turn out to share a PCIe link split a round into further parts. Retests come on top."""


def plan_lines(inventory: Inventory, scope: Scope) -> Iterator[str]:
    assessor = Assessor(inventory, scope, Records(), None)
    schedule, redactor = assessor.schedule, Redactor(inventory.document.nccl.env)
    reasons = {series: schedule.why_not(series) for series in SERIES}
    wanted = {
        request for series, reason in reasons.items() if not reason for request in schedule.requests(series)
    }
    steps = steps_for(schedule, Waves(inventory, assessor.readiness), wanted)
    rdma = sum(step.is_rdma for step in steps)
    yield f"{inventory.document.cluster}: {fold(scope.nodes)}, {len(inventory.document.fabric.rails)} rails"
    duration = spoken(sum(step.seconds for step in steps))
    yield f"{rdma} RDMA rounds and {len(steps) - rdma} NCCL rounds: about {duration} of load"
    yield "\nLimits"
    yield from dict.fromkeys(_limit(inventory, r) for step in steps for wave in step.waves for r in wave)
    for key in ("fleet_tolerance_pct", "baseline_tolerance_pct"):
        tolerance = getattr(inventory.document.limits, key)
        yield f"  {key}: {tolerance or 'off'} ({inventory.limit_sources[key]})"
    yield "\nNot measured"
    yield from (f"  {series}: {reason}" for series, reason in reasons.items() if reason)
    for number, step in enumerate(steps, 1):
        yield f"\nRound {number}: {step.series}, about {spoken(step.seconds)}"
        yield from map(redactor.text, _commands(assessor, step))
    yield _NOTES


def _limit(inventory: Inventory, request: Request) -> str:
    benchmark = BENCHMARKS[request.benchmark]
    scale = (
        "" if isinstance(request, Transfer) else ", one node" if len(request.nodes) == 1 else ", across nodes"
    )
    try:
        bound = absolute_bound(inventory, request)
    except NotChecked as missing:
        return f"  {benchmark.title}{scale}: not checked, as {missing}"
    if bound is None:
        return f"  {benchmark.title}{scale}: no limit"
    side = "at most" if bound.upper else "at least"
    return f"  {benchmark.title}{scale}: {side} {quantity(bound.limit, benchmark.unit)} ({bound.source})"


def _commands(assessor: Assessor, step: Step) -> Iterator[str]:
    waves: Sequence[Sequence[Request]] = list({id(wave): wave for wave in step.waves}.values())
    if len(waves) < len(step.waves):
        yield f"  each part {len(step.waves) // len(waves)} times"
    for part, wave in enumerate(waves, 1):
        if len(waves) > 1:
            yield f"  part {part}"
        for request in wave:
            if isinstance(request, Transfer):
                yield from _perftest(assessor, request)
            else:
                job = job_for(assessor.inventory, request, assessor.readiness)
                yield f"  {fold(request.nodes)}: {describe(assessor.inventory, job)}"


def _perftest(assessor: Assessor, transfer: Transfer) -> Iterator[str]:
    inventory, ports = assessor.inventory, ends(assessor.inventory, transfer)
    client, server = ports if sender_is_client(transfer) else reversed(ports)
    tcp_port = inventory.document.rdma.first_tcp_port + (server.rail or 0)
    for port, address in ((server, None), (client, inventory.nodes[server.node].address)):
        end = _endpoint(port, on_gpu=transfer.benchmark == "gpudirect")
        command = perftest_command(assessor.options[transfer.benchmark], end, tcp_port, address)
        yield f"  {port.node}: {shlex.join(command.argv)}"


def _endpoint(port: PortSpec, *, on_gpu: bool) -> Endpoint:
    # The indices are only ever printed, so words can stand in for them.
    gid = cast(int, "GID") if port.link_layer == "ethernet" else None
    pkey = cast(int, "PKEY") if port.pkey is not None else None
    return Endpoint(port, gid, pkey, gpu_pci="GPU_PCI" if on_gpu else None)
