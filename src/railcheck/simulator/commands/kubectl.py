"""`kubectl`, for MPIJobs and their pods, and the `sleep` between its polls."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from railcheck.simulator.commands.call import Call, Result, failure
from railcheck.simulator.commands.mpi_operator import admit
from railcheck.simulator.commands.options import Options
from railcheck.simulator.model.mpijob import MpiJob

Json = dict[str, Any]
Flags = dict[str, str]

_OPTIONS = Options(
    "--kubeconfig= --context= --namespace|-n= --selector|-l= --output|-o= --filename|-f= "
    "--validate= --tail= --wait= --for= --timeout="
)
_UNSCHEDULABLE = {
    "type": "PodScheduled",
    "status": "False",
    "reason": "Unschedulable",
    "message": "no nodes are available: Insufficient nvidia.com/gpu, or the node is not ready",
}


def sleep(call: Call) -> Result:
    return Result(duration_s=float(call.args[0]))


def kubectl(call: Call) -> Result:
    flags, words = _OPTIONS.parse(call.argv)
    verb, *targets = words or [""]
    if verb not in _VERBS:
        return failure(f'error: unknown command "{verb}" for "kubectl"')
    return _VERBS[verb](call, flags, targets)


def _create(call: Call, flags: Flags, targets: list[str]) -> Result:
    jobs = [admit(call.model, json.loads(line)) for line in call.stdin.splitlines()]
    call.model.mpijobs.update((job.name, job) for job in jobs)
    return Result("".join(f"mpijob.kubeflow.org/{job.name}\n" for job in jobs))


def _get(call: Call, flags: Flags, targets: list[str]) -> Result:
    row = re.fullmatch(r"jsonpath=\{range \.items\[\*\]\}(.*)\{end\}", flags.get("--output", ""))
    if not row:
        return failure("error: unable to match a printer suitable for the output format")
    jobs = _selected(call, flags)
    items = [_job(job, call.time) for job in jobs] + [pod for job in jobs for pod in _pods(job, call.time)]
    fields = re.findall(r"\{(.*?)\}", row[1])
    return Result("".join(_field(item, field) for item in items for field in fields))


def _logs(call: Call, flags: Flags, targets: list[str]) -> Result:
    job = call.model.mpijobs.get(targets[0].rpartition("-launcher-")[0])
    return Result(job.log) if job else failure(f'Error from server (NotFound): pods "{targets[0]}" not found')


def _delete(call: Call, flags: Flags, targets: list[str]) -> Result:
    jobs = [call.model.mpijobs.pop(job.name) for job in _selected(call, flags)]
    return Result("".join(f'mpijob.kubeflow.org "{job.name}" deleted\n' for job in jobs))


def _wait(call: Call, flags: Flags, targets: list[str]) -> Result:
    """For deletion. Pods go with their job."""
    if _selected(call, flags):
        waited_s = float(flags.get("--timeout", "30s").rstrip("s"))
        return Result("", "error: timed out waiting for the condition\n", 1, waited_s)
    return Result()


_VERBS: dict[str, Callable[[Call, Flags, list[str]], Result]] = {
    "create": _create,
    "get": _get,
    "logs": _logs,
    "delete": _delete,
    "wait": _wait,
}


def _selected(call: Call, flags: Flags) -> list[MpiJob]:
    label, _, value = flags.get("--selector", "").partition("=")
    return [job for job in call.model.mpijobs.values() if not label or job.labels.get(label) == value]


def _job(job: MpiJob, time: float) -> Json:
    conditions = [{"type": "Created", "status": "True", "reason": "MPIJobCreated"}]
    if time >= job.ends:
        kind, reason = (
            ("Failed", "BackoffLimitExceeded") if job.exit_code else ("Succeeded", "MPIJobSucceeded")
        )
        conditions.append({"type": kind, "status": "True", "reason": reason})
    metadata = {"name": job.name, "labels": job.labels}
    return {"kind": "MPIJob", "metadata": metadata, "status": {"conditions": conditions}}


def _pods(job: MpiJob, time: float) -> Iterator[Json]:
    def pod(role: str, name: str, node: str, state: Json) -> Json:
        labels = {"training.kubeflow.org/job-name": job.name, "training.kubeflow.org/job-role": role}
        placed = {"containerStatuses": [{"name": role, "state": state}]}
        return {
            "kind": "Pod",
            "metadata": {"name": name, "labels": job.labels | labels},
            "spec": {"nodeName": node},
            "status": placed if node else {"conditions": [_UNSCHEDULABLE]},
        }

    if time >= job.starts:
        state = {"terminated": {"exitCode": job.exit_code}} if time >= job.ends else {"running": {}}
        yield pod("launcher", job.launcher, next(iter(job.workers.values())), state)
    for name, node in job.workers.items():
        yield pod("worker", name, node, {"running": {}})


def _field(item: Json, expression: str) -> str:
    """One JSONPath expression: a quoted text, or a path of keys."""
    if expression.startswith('"'):
        return str(json.loads(expression))
    value: Any = item
    for key in expression.split(".")[1:]:
        value = value.get(key, "") if isinstance(value, dict) else ""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
