"""Read a job of the `direct` launcher, in which each node speaks for its own ranks."""

from collections.abc import Mapping
from dataclasses import replace

from railcheck.judge.benchmark import Task
from railcheck.judge.catalogue.cuda_errors import cuda_error
from railcheck.judge.catalogue.nccl.path import Hosts, fell_back, if_on_the_rails
from railcheck.judge.catalogue.nccl.sizes import largest_bytes
from railcheck.judge.facts.evidence import not_installed, reading_fields
from railcheck.judge.records import Attempt
from railcheck.judge.result import Problem, Result, why_it_failed
from railcheck.judge.subject import Subject
from railcheck.remote.protocol import Output
from railcheck.tools import direct, events, nccl_log
from railcheck.tools.direct import Stopped
from railcheck.tools.events import Report

METHOD = "railcheck direct"

_NO_SUCH_GPU = 101


def wrong_values(message: str) -> Result:
    """Among the faults, so that a clean repeat does not clear it."""
    problem = Problem(message, "nccl-wrong-values", fault=True)
    return Result(problem=problem, faults=(problem,))


def read_ranks(collective: str, task: Task, attempt: Attempt) -> Result:
    job = task.request
    outputs = {node: output for role, (node, output) in attempt.outputs.items() if role.startswith("job")}
    with reading_fields():
        reports = {node: direct.parse(output.stdout) for node, output in outputs.items()}
    if wrong := [
        node for node, report in reports.items() if any(row.wrong for row in report.every(direct.Row))
    ]:
        return wrong_values(f"the collective returned wrong values on {len(wrong)} of {len(job.nodes)} nodes")
    log = "\n".join(output.stderr for output in outputs.values())
    hosts = {
        node: host for node, each in outputs.items() for host in nccl_log.parse(each.stderr).hosts.values()
    }
    if not all(
        node in outputs and outputs[node].ok and reports[node].first(events.End) for node in job.nodes
    ):
        return Result(problem=_why_unfinished(task, outputs, reports, hosts))
    if mistake := _wrong_shape(collective, task, reports):
        return Result(problem=Problem(f"the collective {mistake}", "benchmark-invalid"))
    ranks = task.inventory.ranks(job.nodes)
    curve = tuple(
        (
            rows[0].bytes,
            round(direct.busbw(collective, ranks, rows[0].bytes, max(row.seconds for row in rows)), 4),
        )
        for rows in zip(*(report.every(direct.Row) for report in reports.values()), strict=True)
    )
    result = Result(curve[-1][1], curve=curve, method=METHOD)
    return result if len(job.nodes) == 1 else if_on_the_rails(result, log, job, task.inventory, hosts)


def _wrong_shape(collective: str, task: Task, reports: Mapping[str, Report]) -> str | None:
    inventory, job = task.inventory, task.request
    gpus, ranks = inventory.gpus_per_node(job.nodes), inventory.ranks(job.nodes)
    starts = [start for report in reports.values() for start in report.every(direct.Start)]
    if sorted((each.place, each.collective, each.gpus) for each in starts) != [
        (place, collective, gpus) for place in range(len(job.nodes))
    ]:
        return f"was not {collective} on {gpus} GPUs of each node"
    if any([each.ranks for each in report.every(direct.Joined)] != [ranks] for report in reports.values()):
        return f"did not have {ranks} ranks"
    sizes = {tuple(row.bytes for row in report.every(direct.Row)) for report in reports.values()}
    wanted = largest_bytes(inventory, job, task.fleet)
    # The size is rounded down to a multiple of the ranks.
    if len(sizes) > 1 or max(sizes.pop(), default=0) < min(wanted * 0.99, wanted - 16 * ranks):
        return f"did not end at {wanted} bytes on every node"
    return None


def _why_unfinished(
    task: Task, outputs: Mapping[str, Output], reports: Mapping[str, Report], hosts: Hosts
) -> Problem:
    """One rank's end makes all others fail or wait, so a reason of its own comes first."""
    stops = [(node, stop) for node, report in reports.items() for stop in report.every(Stopped)]
    for node, output in outputs.items():
        if output.problem == "missing":
            in_image = task.inventory.document.image is not None
            return replace(Problem.of(not_installed("python3", in_image=in_image)), at=(Subject(node),))
        if not (reports[node].first(Stopped) or reports[node].first(events.End) or output.problem):
            last_line = output.stderr.strip().rpartition("\n")[2][:200]
            message = f"the node's ranks ended with code {output.exit_code}: {last_line!r}"
            return Problem(message, "rank-lost", at=(Subject(node),))
    if own := [problem for node, stop in stops if (problem := _own_reason(task, node, stop))]:
        alike = (each for each in own if each.cause == own[0].cause)
        return replace(own[0], at=tuple(dict.fromkeys(subject for each in alike for subject in each.at)))
    told = [(node, replace(outputs[node], stdout=stop.message)) for node, stop in stops] or list(
        outputs.items()
    )
    problem = why_it_failed("NCCL", told, launched=True)
    if problem.cause != "benchmark-failed":
        return problem
    if stops and all(stop.kind == "waiting" for _, stop in stops):
        return Problem(
            "all ranks started, but NCCL did not bring them together in time", "ranks-cannot-connect"
        )
    # TCP is slow enough to pass for a hang.
    on_tcp = (
        fell_back("\n".join(output.stderr for output in outputs.values()), hosts)
        if len(outputs) > 1
        else None
    )
    return on_tcp or (
        replace(problem, message=f"a rank of the job stopped: {stops[0][1].message}") if stops else problem
    )


def _own_reason(task: Task, node: str, stop: Stopped) -> Problem | None:
    rank = f"the rank on GPU {stop.gpu}" if stop.gpu is not None else "the process that makes NCCL's id"
    if stop.kind == "lacking":
        advice = (
            "give its folder under `nccl.library_path`, install pip's nvidia-nccl-cu12, or use `container`"
        )
        return Problem(f"{stop.message}; {advice}", "tool-missing", at=(Subject(node),))
    if stop.kind in ("died", "absent", "invalid"):
        return Problem(
            f"{rank} {'failed: ' * (stop.kind == 'invalid')}{stop.message}",
            "rank-lost",
            at=(Subject(node, gpu=stop.gpu),),
        )
    if stop.kind != "cuda":
        return None
    if stop.code == _NO_SUCH_GPU:
        return Problem(f"{rank} does not see its GPU", "gpus-hidden", at=(Subject(node),))
    problem = Problem.of(cuda_error(stop.code, f"a rank failed: {stop.message}"))
    return replace(problem, at=(Subject(node, gpu=stop.gpu if problem.fault else None),))
