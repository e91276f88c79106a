"""What Kubernetes and mpi-operator make of an MPIJob's manifest."""

from typing import Any

from railcheck.simulator.commands.call import Result
from railcheck.simulator.commands.parallel import find_program, run_job
from railcheck.simulator.commands.shell import unwrap
from railcheck.simulator.model.datacentre import Model
from railcheck.simulator.model.mpijob import MpiJob

_POD_START_S = 6
_TIMED_OUT, _NO_PROGRAM = 110, 131
_VALUES_TAKEN = {"allow-run-as-root": 0, "oversubscribe": 0, "tag-output": 0, "mca": 2, "gmca": 2}


def admit(model: Model, manifest: dict[str, Any]) -> MpiJob:
    """The job's whole course is settled now, and shows as the clock advances."""
    job = MpiJob(manifest["metadata"]["name"], manifest["metadata"].get("labels", {}))
    roles = manifest["spec"]["mpiReplicaSpecs"]
    free = _fitting_nodes(model, roles["Worker"]["template"]["spec"])
    for index in range(roles["Worker"]["replicas"]):
        # From the end, because a worker's number says nothing about its node.
        job.workers[f"{job.name}-worker-{index}"] = free.pop() if free else ""
    if all(job.workers.values()):
        command = roles["Launcher"]["template"]["spec"]["containers"][0]["command"]
        # `sh -c SCRIPT sh` waits for the workers, and then runs its arguments.
        _, argv = unwrap(tuple(word.replace("$$", "$") for word in command[4:]))
        result = _mpirun(model, job, argv, manifest["spec"].get("slotsPerWorker", 1))
        job.starts = model.now + _POD_START_S
        job.ends = job.starts + result.duration_s
        job.exit_code, job.log = result.exit_code, result.stderr + result.stdout
    return job


def _fitting_nodes(model: Model, pod: dict[str, Any]) -> list[str]:
    (term,) = pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"][
        "nodeSelectorTerms"
    ]
    gpus = int(pod["containers"][0]["resources"]["limits"].get("nvidia.com/gpu", 0))
    nodes = [
        model.node(name) for name in term["matchExpressions"][0]["values"] if name in model.inventory.nodes
    ]
    return [node.name for node in nodes if node.alive and sum(not gpu.processes for gpu in node.gpus) >= gpus]


def _mpirun(model: Model, job: MpiJob, argv: tuple[str, ...], slots: int) -> Result:
    """In a launcher pod the operator's hostfile places the ranks."""
    env: dict[str, str] = {}
    timeout_s = float("inf")
    argv = argv[1:]
    while argv[0].startswith("-"):
        option = argv[0].lstrip("-")
        if option == "x" and "=" in argv[1]:
            name, _, value = argv[1].partition("=")
            env[name] = value
        elif option == "timeout":
            timeout_s = float(argv[1])
        argv = argv[1 + _VALUES_TAKEN.get(option, 1) :]
    pods = {node: pod for pod, node in job.workers.items()}
    if any(find_program(model.node(node), argv[0]) is None for node in pods):
        return Result(
            "", f"mpirun was unable to find the specified executable file: {argv[0]}\n", _NO_PROGRAM
        )
    result = run_job(model, argv, dict.fromkeys(pods, slots), dict.fromkeys(pods, env), pods)
    if result.duration_s > timeout_s:
        result.stdout += "The user-provided time limit for job execution has been reached:\n"
        result.exit_code, result.duration_s = _TIMED_OUT, timeout_s
    return result
