"""Slurm's commands."""

import re
from math import inf
from typing import NoReturn

from railcheck.simulator.commands.call import Call, Exit, Result, failure, hang
from railcheck.simulator.commands.options import Options
from railcheck.simulator.commands.parallel import find_program, run_job
from railcheck.simulator.model.node import Node

_SRUN = Options(
    "--job-name|-J= --mpi= --nodes|-N= --nodelist|-w= --ntasks|-n= --ntasks-per-node= --distribution|-m= "
    "--cpu-bind= --cpus-per-task|-c= --gpus-per-node= --gres= --jobid= --overlap --exclusive --mem= "
    "--partition|-p= --account|-A= --reservation= --constraint|-C= --immediate= --time|-t= "
    "--qos|-q= --kill-on-bad-exit= --export= --propagate= --container-image= --container-mounts=",
    exit_code=255,
)
_SQUEUE = Options("--noheader|-h --all|-a --states|-t= --nodelist|-w= --name|-n= --format|-o=")
_SINFO = Options("--noheader|-h --Node|-N --format|-o=")
_MPI_TYPES = ("none", "pmi2", "pmix")
_HOLDING_JOB_ID = 4800
_JOB_ID = 5120
_KILLED, _TIMED_OUT = 143, 124
_EPILOG_S = 3


def squeue(call: Call) -> Result:
    flags, _ = _SQUEUE.parse(call.argv)
    nodes = call.model.inventory.nodes
    names = flags["--nodelist"].split(",") if "--nodelist" in flags else list(nodes)
    if unknown := [name for name in names if name not in nodes]:
        return failure(f"squeue: error: Invalid node name {unknown[0]}")
    if flags.get("--states") == "COMPLETING":
        ending = any(call.model.node(name).epilog_ends > call.time for name in names)
        return Result(f"{_JOB_ID}\n" * ending)
    jobs = dict(job for name in names for job in call.model.node(name).slurm_jobs.items())
    rows = [] if "--noheader" in flags else [("JOBID", "USER", "STATE")]
    rows += [(str(job_id), user, "RUNNING") for job_id, user in jobs.items()]
    return Result("".join(_formatted(flags.get("--format", "%A %u %T"), row) for row in rows))


def _formatted(layout: str, row: tuple[str, str, str]) -> str:
    return re.sub("%([AuT])", lambda field: row["AuT".index(field[1])], layout) + "\n"


def sinfo(call: Call) -> Result:
    """One row a node."""
    flags, _ = _SINFO.parse(call.argv)
    if not call.model.runs_slurm:
        return failure("slurm_load_partitions: Unable to contact slurm controller (connect failure)")
    text = ""
    for name, spec in call.model.inventory.nodes.items():
        gres = f"gpu:{spec.expect.gpus}(S:0-1)" if spec.expect.gpus else "(null)"
        row = {"%N": name, "%P": "batch*", "%a": "up", "%T": _state(call, name), "%G": gres}
        text += "".join(row.get(part, part) for part in re.split("(%.)", flags.get("--format", "%N"))) + "\n"
    return Result(text)


def _state(call: Call, name: str) -> str:
    node = call.model.node(name)
    return "allocated" if node.slurm_jobs or node.job_lands_at <= call.time else "idle"


def salloc(call: Call) -> Result:
    flags = dict(word.partition("=")[::2] for word in call.args)
    if "salloc" in call.model.refusals:
        return failure(
            "salloc: error: Job submit/allocate failed: Invalid account or account/partition combination"
        )
    for node in _allocate(call, flags):
        node.slurm_jobs[_HOLDING_JOB_ID], node.job_lands_at = node.user, inf
    return Result(stderr=f"salloc: Granted job allocation {_HOLDING_JOB_ID}\n")


def scancel(call: Call) -> Result:
    for node in call.model.compute_nodes:
        node.slurm_jobs.pop(int(call.args[0]), None)
    return Result()


def slurmd_limits(call: Call) -> Result:
    kb = call.node.memlock_kb
    limit = "unlimited" if kb is None else kb * 1024
    return Result(f"{'Max locked memory':<26}{limit:<21}{limit:<21}bytes\n")


def srun(call: Call) -> Result:
    pairs, words = _SRUN.split(call.argv, stop_at_word=True)
    flags = dict(pairs)
    if flags.get("--mpi") == "list":
        return Result("MPI plugin types are...\n" + "".join(f"\t{name}\n" for name in _MPI_TYPES))
    if not words:
        return failure("srun: fatal: No command given to execute.")
    if not flags.get("--mpi", "none").startswith(_MPI_TYPES):
        return failure(f"srun: error: Invalid MPI type '{flags['--mpi']}', --mpi=list for acceptable types")
    nodes = _allocate(call, flags)
    own_env, argv = _split_node_env(tuple(words))
    task_limit_s, argv = (float(argv[3]), argv[4:]) if argv[:2] == ("timeout", "-k") else (inf, argv)
    missing = {node: node.missing_in_image if "--container-image" in flags else None for node in nodes}
    if lacking := next((node for node in nodes if find_program(node, argv[0], missing[node]) is None), None):
        complaint = f"slurmstepd: error: execve(): {argv[0]}: No such file or directory"
        return failure(f"{complaint}\nsrun: error: {lacking.name}: task 0: Exited with exit code 2", 2)
    result = run_job(
        call.model,
        argv,
        {node.name: int(flags.get("--ntasks-per-node", 1)) for node in nodes},
        {node.name: {**call.env, **own_env.get(node.name, {})} for node in nodes},
    )
    limit_s = 60 * float(flags.get("--time", inf))
    if result.duration_s > task_limit_s:
        result.exit_code, result.duration_s = _TIMED_OUT, task_limit_s
    if result.duration_s > limit_s:
        result.stderr += (
            f"slurmstepd: error: *** STEP {_JOB_ID}.0 ON {nodes[0].name} CANCELLED DUE TO TIME LIMIT ***\n"
        )
        result.exit_code, result.duration_s = _KILLED, limit_s
    elif result.exit_code:
        result.stderr += f"srun: error: {nodes[0].name}: task 0: Exited with exit code {result.exit_code}\n"
    for node in nodes:
        if node.epilog_kills and "--jobid" not in flags:
            node.epilog_ends = call.time + result.duration_s + _EPILOG_S
            node.login_killed = node.user != "root"
    return result


def _allocate(call: Call, flags: dict[str, str]) -> list[Node]:
    def refuse(reason: str, *, waits: bool = False) -> NoReturn:
        if waits and "--immediate" not in flags:
            raise Exit(hang())
        step = f"create step for job {flags['--jobid']}" if "--jobid" in flags else "allocate resources"
        waited_s = float(flags["--immediate"]) if waits else 0.1
        raise Exit(Result("", f"srun: error: Unable to {step}: {reason}\n", 1, waited_s))

    known = call.model.inventory.nodes
    names = flags["--nodelist"].split(",") if "--nodelist" in flags else list(known)[:1]
    if not set(names) <= known.keys():
        refuse("Invalid node name specified")
    if any(known[name].expect.gpus < int(flags.get("--gpus-per-node", 0)) for name in names):
        refuse("Requested node configuration is not available")
    nodes = [call.model.node(name) for name in names]
    if not all(node.alive for node in nodes):
        refuse("Required node not available (down, drained or reserved)", waits=True)
    if any(str(job_id) != flags.get("--jobid") for node in nodes for job_id in node.slurm_jobs):
        refuse("Requested nodes are busy", waits=True)
    return nodes


def _split_node_env(argv: tuple[str, ...]) -> tuple[dict[str, dict[str, str]], tuple[str, ...]]:
    """A task script that reads SLURMD_NODENAME takes pairs of node and NAME=value, `--`, and the program."""
    if argv[:2] != ("sh", "-c") or "--" not in argv or "SLURMD_NODENAME" not in argv[2]:
        return {}, argv
    end = argv.index("--")
    env: dict[str, dict[str, str]] = {}
    for node, assignment in zip(argv[4:end:2], argv[5:end:2], strict=True):
        name, _, value = assignment.partition("=")
        env.setdefault(node, {})[name] = value
    return env, argv[end + 1 :]
