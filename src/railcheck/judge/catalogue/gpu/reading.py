"""From a load's report to its result. Validity comes first, but a fault counts even if the load broke off."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from statistics import median

from railcheck.judge.benchmark import Task
from railcheck.judge.catalogue.cuda_errors import cuda_error
from railcheck.judge.catalogue.gpu import faults
from railcheck.judge.checking import NOT_MADE, Failure, NotChecked
from railcheck.judge.facts.evidence import reading_fields
from railcheck.judge.records import Attempt
from railcheck.judge.result import Answer, Problem, Result
from railcheck.remote.protocol import Output
from railcheck.tools import burn, events
from railcheck.tools.burn import Report

LEAST_MEMORY_PCT = 95
WARM_UP_S, INTERVAL_S, INTERVALS = 10, 5, 7

_NO_JIT_LIBRARY = 221


def read_host_copy(task: Task, attempt: Attempt) -> Result:
    def measure(report: Report) -> Result:
        return Result(_rates(report)[0], hindrance=faults.slow_path_to_host(task, report))

    return _read(task, attempt, measure, "gpu-corruption", partial(faults.slow_link, task))


def read_hbm(task: Task, attempt: Attempt) -> Result:
    def measure(report: Report) -> Result:
        return Result(_rates(report)[0], hindrance=next(faults.power_cap(task, report), None))

    return _read(task, attempt, measure, "hbm-errors")


def read_patterns(task: Task, attempt: Attempt) -> Result:
    def measure(report: Report) -> Result:
        work = report.first(burn.Work)
        percent = 100 * work.bytes / work.free_bytes if work and work.free_bytes else 0
        if percent < LEAST_MEMORY_PCT:
            raise _invalid(f"the patterns covered {percent:.0f}% of the free memory, not {LEAST_MEMORY_PCT}%")
        counted = all(each.uncorrected_ecc is not None for each in report.every(burn.Counters))
        return Result(round(percent, 1), note="" if counted else "The GPU counts no ECC errors")

    return _read(task, attempt, measure, "hbm-errors")


def read_burn(task: Task, attempt: Attempt) -> Result:
    return _read_products(task, attempt, median, INTERVALS * INTERVAL_S)


def read_soak(task: Task, attempt: Attempt) -> Result:
    return _read_products(task, attempt, min, task.soak_s or 0, lambda report: faults.fading(task, report))


def _read_products(
    task: Task,
    attempt: Attempt,
    summarise: Callable[[list[float]], float],
    due_s: int,
    *finders: Callable[[Report], Iterable[Problem]],
) -> Result:
    def measure(report: Report) -> Result:
        gpu, ready = report.first(burn.Identity), report.first(burn.Ready)
        work, products = report.first(burn.Work), report.first(burn.Products)
        if not (gpu and ready and work and products and products.count):
            raise _invalid("the burn did not say what it computed")
        if any(interval.reasons is None for interval in report.timed):
            raise _invalid("the driver did not say why the clocks were as they were")
        # The warm-up's last batch runs into the first interval.
        if (seconds := sum(interval.seconds for interval in report.timed)) < due_s - INTERVAL_S:
            raise NotChecked(f"the burn lasted {seconds:.0f} s, not {due_s} s", cause="not-run")
        like = f"{gpu.name} with {ready.multiprocessors} multiprocessors, under {work.engine} {work.version}"
        return Result(
            summarise(_rates(report)),
            method=work.engine,
            answer=Answer(like, products.digest, "gpu-corruption"),
            hindrance=faults.held_clocks(report),
        )

    return _read(
        task, attempt, measure, "gpu-corruption", lambda report: faults.power_cap(task, report), *finders
    )


def _read(
    task: Task,
    attempt: Attempt,
    measure: Callable[[Report], Result],
    cause_of_wrong_data: str,
    *finders: Callable[[Report], Iterable[Problem]],
) -> Result:
    with reading_fields():
        report = burn.parse(attempt.output.stdout)
    if (gpu := report.first(burn.Identity)) and gpu.uuid != (task.gpu.status.uuid or gpu.uuid):
        raise _invalid(f"the load ran on {gpu.uuid}, which is not GPU {task.gpu.index}")
    stop = report.first(burn.Stopped)
    found = (
        *faults.memory_errors(task, report),
        *faults.wrong_data(report, cause_of_wrong_data),
        *faults.overheating(task, report),
        # Beside another process, what is slow need not be the GPU.
        *(fault for find in finders for fault in find(report) if not (stop and stop.kind == "busy")),
    )
    try:
        _require_whole(task, attempt.output, report)
        return replace(measure(report), faults=found)
    except (Failure, NotChecked) as error:
        return Result(problem=found[0] if found else Problem.of(error), faults=found)


def _require_whole(task: Task, output: Output, report: Report) -> None:
    if stop := report.first(burn.Stopped):
        raise _why_stopped(task, stop)
    if output.exit_code == burn.PAST_DEADLINE or output.problem == "timeout":
        raise Failure("the load hung, and ended at its deadline", cause="gpu-load-failed", suspected=True)
    last_line = output.stderr.strip().rpartition("\n")[2][:200]
    if last_line.startswith(("ModuleNotFoundError", "ImportError")):
        raise _lacking(task, f"python3 is not whole: {last_line}")
    if not (output.ok and report.first(events.End)):
        message = f"the load broke off ({output.problem or f'exit code {output.exit_code}'}): {last_line!r}"
        raise NotChecked(message, cause="benchmark-failed")
    if not (report.first(burn.Identity) and report.timed and len(report.every(burn.Counters)) == 2):
        raise _invalid("the load's report has gaps")


def _why_stopped(task: Task, stop: burn.Stopped) -> Failure | NotChecked:
    if stop.kind == "lacking" or stop.code == _NO_JIT_LIBRARY:
        return _lacking(task, stop.message)
    if stop.kind == "busy":
        return NotChecked(f"the GPU is also used by {stop.message}", cause="node-busy")
    if stop.kind == "invalid":
        return _invalid(stop.message)
    return cuda_error(stop.code, stop.message)


def _lacking(task: Task, what: str) -> NotChecked:
    cause = "tool-missing" if task.inventory.document.gpu.required else NOT_MADE
    return NotChecked(f"the GPUs cannot be loaded: {what}", cause=cause)


def _rates(report: Report) -> list[float]:
    rates = [interval.rate for interval in report.timed if interval.rate is not None]
    if len(rates) < len(report.timed):
        raise _invalid("the load gave no rate")
    return rates


def _invalid(message: str) -> NotChecked:
    return NotChecked(message, cause="benchmark-invalid")
