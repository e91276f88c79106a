"""What all launchers do in the same way."""

import re
from collections.abc import Mapping
from dataclasses import replace

from railcheck.inventory.schema import Nccl
from railcheck.measure.launchers.job import Job, LaunchError
from railcheck.remote.protocol import CONTROLLER, Command, Output
from railcheck.tools.mpirun import LIBRARY_PATH, Install

GRACE_S = 30
"""Past a job's time limit, so that the launcher's own limit ends it first and cleans up the other nodes."""

NOT_FOUND = 127


def install_and_env(nccl: Nccl, job: Job) -> tuple[Install, dict[str, str]]:
    """A library path among the job's variables joins the others, instead of replacing them."""
    env = dict(job.env)
    folders = tuple(folder for folder in env.pop(LIBRARY_PATH, "").split(":") if folder)
    return Install(nccl.mpi_home, (*folders, *nccl.library_path)), env


def with_alike_values_shared(job: Job) -> Job:
    """Leave in `node_env` only what differs between this job's own nodes."""
    first, *others = (job.node_env.get(node, {}) for node in job.nodes)
    alike = {name: value for name, value in first.items() if all(env.get(name) == value for env in others)}
    differing = {
        node: own
        for node in job.nodes
        if (own := {name: value for name, value in job.node_env.get(node, {}).items() if name not in alike})
    }
    return replace(job, env={**job.env, **alike}, node_env=differing)


def login_node(nccl: Nccl) -> str:
    return nccl.login_node or CONTROLLER


def at_most(at_once: int, commands: Mapping[str, Command]) -> dict[str, Command]:
    return {
        key: replace(command, queue=f"lane-{index % at_once}")
        for index, (key, command) in enumerate(commands.items())
    }


def missing_tool(tool: str, node: str, output: Output) -> LaunchError | None:
    # Behind `sh` or `env`, a missing program shows only as their complaint.
    complaint = re.match(rf"(?:\S*/)?(?:sh|env): .*{re.escape(tool)}", output.stderr)
    if output.problem == "missing" or (complaint and output.exit_code == NOT_FOUND):
        return "tool-missing", f"{tool} was not found on {'the controller' if node == CONTROLLER else node}"
    return None


def last_words(output: Output) -> str:
    """Why a short command failed, in one line."""
    lines = (output.stderr.strip() or output.stdout.strip()).splitlines()
    if output.problem == "timeout":
        return "no answer in time"
    return lines[-1].strip() if lines else output.problem or f"exit status {output.exit_code}"
