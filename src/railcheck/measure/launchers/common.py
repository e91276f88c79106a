"""What all launchers do in the same way."""

from collections.abc import Mapping
from dataclasses import replace

from railcheck.inventory.schema import Nccl
from railcheck.judge.benchmark import Job
from railcheck.judge.facts.evidence import not_installed
from railcheck.measure.launchers.job import LaunchError
from railcheck.remote.protocol import CONTROLLER, Command, Output
from railcheck.tools import mpirun, shell

GRACE_S = 30
"""Past a job's time limit, so that the launcher's own limit ends it first and cleans up the other nodes."""


def install_and_env(nccl: Nccl, job: Job) -> tuple[mpirun.Install, dict[str, str]]:
    """A library path among the job's variables joins the others, instead of replacing them."""
    env = dict(job.env)
    folders = tuple(folder for folder in env.pop(mpirun.LIBRARY_PATH, "").split(":") if folder)
    return mpirun.Install(nccl.mpi_home, (*folders, *nccl.library_path)), env


def transport_settings(nccl: Nccl, job: Job) -> dict[str, str]:
    return mpirun.transport_settings(site_mpi=job.site_mpi, interface=nccl.interface or job.interface)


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


def missing_tool(tool: str, login: str, output: Output) -> LaunchError | None:
    if not _is_missing(tool, output):
        return None
    return "tool-missing", f"{tool} was not found on {'the controller' if login == CONTROLLER else login}"


def missing_on_node(tool: str, output: Output) -> LaunchError | None:
    """In the words of the static checks, and alike for every node, so that all make one finding."""
    return ("tool-missing", str(not_installed(tool))) if _is_missing(tool, output) else None


def unfit_mpirun(output: Output) -> LaunchError | None:
    if output.ok:
        return None
    if mpirun.is_hydra(output.text):
        return "mpi-not-open-mpi", "mpirun is that of MPICH or Intel MPI, and this launcher needs Open MPI"
    if shortage := mpirun.too_few_files(output.text):
        return "launcher-failed", shortage
    return None


def _is_missing(tool: str, output: Output) -> bool:
    return output.problem == "missing" or shell.could_not_find(tool, output.exit_code, output.stderr)


def last_words(output: Output) -> str:
    """Why a short command failed, in one line."""
    # Open MPI sets its messages between rules.
    lines = (output.stderr.strip() or output.stdout.strip()).rstrip("-\n").splitlines()
    if output.problem == "timeout":
        return "no answer in time"
    return lines[-1].strip() if lines else output.problem or f"exit status {output.exit_code}"
