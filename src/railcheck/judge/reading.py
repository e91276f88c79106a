"""From an attempt's raw output to its result, through the benchmark's own reader."""

import math

from railcheck.judge.benchmark import Benchmark, OnNode, Task
from railcheck.judge.checking import Failure, NotChecked, new_trail
from railcheck.judge.facts.evidence import Evidence
from railcheck.judge.records import Attempt, NodeRecord
from railcheck.judge.result import Problem, Result, never_ran


def read_attempt(benchmark: Benchmark, task: Task, attempt: Attempt) -> Result:
    if problem := never_ran(attempt):
        return Result(problem=problem)
    with new_trail() as trail:
        try:
            if isinstance(benchmark.shape, OnNode) and not (
                benchmark.reads_failures and attempt.output.stdout
            ):
                # Says why, if the command did not run to its end.
                Evidence(task.node.name, NodeRecord(outputs={"job": attempt.output})).output("job")
            value = benchmark.read(task, attempt)
            result = value if isinstance(value, Result) else Result(float(value), note=" ".join(trail.notes))
        except (Failure, NotChecked) as error:
            return Result(problem=Problem.of(error))
        except Exception as error:  # A site's reader meets a failed run as a KeyError or a ValueError.
            message = f"the output of {benchmark.name} could not be read ({type(error).__name__}: {error})"
            return Result(problem=Problem(message, "benchmark-failed"))
    if result.value is not None and not math.isfinite(result.value):
        return Result(problem=Problem(f"{benchmark.name} gave {result.value}", "benchmark-invalid"))
    return result
