"""osu_bw between two nodes, under the site's MPI with its own choice of transport."""

from dataclasses import replace
from functools import partial

from railcheck.judge.benchmark import Benchmark, Groups, Job, Task, ports_of
from railcheck.judge.catalogue.nccl import job_settings
from railcheck.judge.checking import NotChecked
from railcheck.judge.limits import Limit, share_of_port_rate
from railcheck.judge.records import Attempt
from railcheck.judge.result import Result, why_it_failed
from railcheck.tools import Unreadable, osu


def _job(task: Task, *, cuda: bool) -> Job:
    nccl = task.inventory.document.nccl
    argv = osu.argv(nccl.osu_bw or "osu_bw", cuda=cuda)
    return Job(
        task.request.nodes, argv, env=nccl.env | _devices(task), site_mpi=True, timeout_s=nccl.timeout_s
    )


def _devices(task: Task) -> dict[str, str]:
    """To leave a rail out. An MPI without UCX ignores it, so its node stays under suspicion."""
    if task.request.without_rail is None:
        return {}
    ports = (f"{port.hca}:{port.number}" for port in ports_of(task.inventory, task.request))
    return {"UCX_NET_DEVICES": ",".join(dict.fromkeys(ports))}


def _read(_: Task, attempt: Attempt, *, cuda: bool) -> float | Result:
    try:
        report = osu.parse(attempt.output.stdout) if attempt.output.ok else None
    except Unreadable:
        report = None
    if report is None:
        return Result(problem=why_it_failed("osu_bw", [attempt.outputs["job"]], launched=True))
    if report.size_bytes != osu.SIZE_BYTES or report.cuda != cuda:
        raise NotChecked("osu_bw used another size or kind of buffer", cause="benchmark-invalid")
    return report.gbps


def _limit(task: Task) -> Limit | None:
    """Even from GPU memory MPI may copy through the host, so the path to the CPU bounds both."""
    percent, basis = task.platform.limits.mpi_line_rate_pct, task.platform.basis("mpi_line_rate_pct")
    return share_of_port_rate(ports_of(task.inventory, task.request), percent, basis)


FROM_HOST = Benchmark(
    "mpi_host",
    "MPI bandwidth from host memory",
    "Gb/s",
    Groups("pair"),
    command=partial(_job, cuda=False),
    read=partial(_read, cuda=False),
    limit=_limit,
    cause="mpi-slow",
    tolerance="rdma",
    in_fleet=False,
    is_off=lambda document, _: None if document.nccl.osu_bw else "nccl.osu_bw is not set",
    settings=job_settings,
    depends_on=("jobs",),
    seconds=lambda _: 10,
)
FROM_GPU = replace(
    FROM_HOST,
    name="mpi_gpu",
    title="MPI bandwidth from GPU memory",
    command=partial(_job, cuda=True),
    read=partial(_read, cuda=True),
    only=("gpudirect",),
    depends_on=("driver", "gpus", "jobs"),
)
BENCHMARKS = (FROM_HOST, FROM_GPU)
