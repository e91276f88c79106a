"""Slurm's srun and squeue."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

# Takes pairs of node and NAME=value as arguments, so the shell never reads them as code.
_SET_BY_NODE = (
    'while [ "$1" != -- ]; do [ "$1" = "$SLURMD_NODENAME" ] && export "$2"; shift 2; done; shift; exec "$@"'
)
# A shell inside an allocation has these. srun reads them as options, or hands them to the tasks.
_HIDING_GPUS = (
    "CUDA_VISIBLE_DEVICES",
    *("SLURM_GPUS", "SLURM_GPUS_PER_SOCKET", "SLURM_GPUS_PER_TASK", "SLURM_NTASKS_PER_GPU", "SLURM_GPU_BIND"),
    *("SLURM_GRES", "SLURM_GRES_FLAGS", "SLURM_TRES_BIND", "SLURM_TRES_PER_TASK"),
)
_ERROR = re.compile(r"^srun: (?:error|fatal): (.+)", re.MULTILINE)
_REFUSAL = re.compile(
    r"Unable to (?:allocate resources|create step|confirm allocation)|Job allocation \d+ has been revoked"
    r"|Slurm job \d+ has expired|Invalid generic resource"
)


@dataclass(frozen=True, slots=True)
class NewAllocation:
    partition: str | None = None
    account: str | None = None
    reservation: str | None = None


def srun_argv(
    program: Sequence[str],
    nodes: Sequence[str],
    *,
    tasks_per_node: int,
    gpus_per_node: int,
    allocation: NewAllocation | str,
    mpi: str,
    wait_s: int,
    timeout_s: float,
    extra_args: Sequence[str] = (),
) -> tuple[str, ...]:
    """`allocation` is a job id, to run inside that job. The tasks get srun's own environment."""
    words = ["srun", "--job-name=railcheck", f"--mpi={mpi}"]
    # --nodelist alone allows further nodes, and --ntasks would be inherited from an allocation.
    words += [f"--nodes={len(nodes)}", f"--nodelist={','.join(nodes)}"]
    words += [f"--ntasks={len(nodes) * tasks_per_node}", f"--ntasks-per-node={tasks_per_node}"]
    words += ["--distribution=block", "--cpu-bind=none"]
    if gpus_per_node:
        # Not per task: nccl-tests opens the GPU of its local rank, so each task must see them all.
        words += [f"--gpus-per-node={gpus_per_node}"]
    if isinstance(allocation, str):
        words += [f"--jobid={allocation}", "--overlap"]
    else:
        named = {key: getattr(allocation, key) for key in ("partition", "account", "reservation")}
        words += ["--exclusive", "--mem=0", *(f"--{key}={value}" for key, value in named.items() if value)]
    words += [f"--immediate={wait_s}", f"--time={math.ceil(timeout_s / 60)}", "--kill-on-bad-exit=1"]
    # Without --propagate=NONE the login node's locked-memory limit would follow the tasks, and break RDMA.
    words += ["--export=ALL", "--propagate=NONE"]
    return (*words, *extra_args, *program)


def hold_argv(
    nodes: Sequence[str], allocation: NewAllocation, *, gpus_per_node: int, minutes: int
) -> tuple[str, ...]:
    """An allocation of these nodes whole, which stays when salloc has ended."""
    named = {key: getattr(allocation, key) for key in ("partition", "account", "reservation")}
    words = ["salloc", "--no-shell", "--job-name=railcheck", "--immediate=10", "--exclusive", "--mem=0"]
    words += [f"--nodes={len(nodes)}", f"--nodelist={','.join(nodes)}", f"--time={minutes}"]
    words += [f"--gpus-per-node={gpus_per_node}"] * bool(gpus_per_node)
    return (*words, *(f"--{key}={value}" for key, value in named.items() if value))


def granted_job(text: str) -> int | None:
    return int(found[1]) if (found := re.search(r"Granted job allocation (\d{1,10})", text)) else None


def with_node_env(program: Sequence[str], node_env: Mapping[str, Mapping[str, str]]) -> tuple[str, ...]:
    """srun gives all tasks one environment, so each task sets its own node's values."""
    pairs = [(node, f"{name}={value}") for node, env in node_env.items() for name, value in env.items()]
    if not pairs:
        return tuple(program)
    return ("sh", "-c", _SET_BY_NODE, "sh", *(word for pair in pairs for word in pair), "--", *program)


def without_gpu_settings(argv: Sequence[str]) -> tuple[str, ...]:
    """`argv` without the inherited variables that would show each task fewer than all GPUs."""
    return ("env", *(f"-u{name}" for name in _HIDING_GPUS), *argv)


def with_time_limit(program: Sequence[str], limit_s: float) -> tuple[str, ...]:
    """Slurm's own limit counts whole minutes."""
    return ("timeout", "-k", "3", str(math.ceil(limit_s)), *program)


def login_refusal(text: str) -> str | None:
    return "pam_slurm_adopt admits only users with a job there" if "pam_slurm_adopt" in text else None


def refusal(stderr: str) -> str | None:
    """srun's errors, if they say that it was not given the nodes."""
    errors = _ERROR.findall(stderr)
    return "; ".join(dict.fromkeys(errors)) if any(map(_REFUSAL.search, errors)) else None


def jobs_argv(node_name: str) -> tuple[str, ...]:
    """Lists the jobs that hold a node. Where squeue is missing, the node has no Slurm."""
    # --all includes hidden partitions, and --states overrides a SQUEUE_STATES in the login's environment.
    states = "--states=RUNNING,SUSPENDED,COMPLETING,CONFIGURING"
    return ("squeue", "--noheader", "--all", states, f"--nodelist={node_name}", "--format=%A|%u|%T")


def ending_jobs_argv(nodes: Sequence[str]) -> tuple[str, ...]:
    """Lists our jobs on these nodes whose epilog has not finished."""
    ours = ("--name=railcheck", "--states=COMPLETING", f"--nodelist={','.join(nodes)}")
    return ("squeue", "--noheader", "--all", *ours, "--format=%A")


def foreign_jobs(text: str, user: str | None, own_job_id: int | str | None) -> list[str]:
    """The jobs in the output of `jobs_argv` that are someone else's, such as `job 4711 of alice`."""
    rows = (line.strip().split("|") for line in text.splitlines())
    return [
        f"job {row[0]} of {row[1]}"
        for row in rows
        if len(row) == 3 and row[0].isdigit() and row[0] != str(own_job_id) and row[1] != user
    ]
