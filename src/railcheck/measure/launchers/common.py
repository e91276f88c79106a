"""What all launchers do in the same way."""

from railcheck.inventory.schema import Nccl
from railcheck.measure.launchers.job import Job, LaunchError
from railcheck.remote.protocol import CONTROLLER, Output
from railcheck.tools.mpirun import LIBRARY_PATH, Install

GRACE_S = 30
"""Past a job's time limit, so that the launcher's own limit ends it first and cleans up the other nodes."""

_NOT_FOUND = 127


def install_and_env(nccl: Nccl, job: Job) -> tuple[Install, dict[str, str]]:
    """A library path among the job's variables joins the others, instead of replacing them."""
    env = dict(job.env)
    folders = tuple(folder for folder in env.pop(LIBRARY_PATH, "").split(":") if folder)
    return Install(nccl.mpi_home, (*folders, *nccl.library_path)), env


def login_node(nccl: Nccl) -> str:
    return nccl.login_node or CONTROLLER


def missing_tool(tool: str, node: str, output: Output) -> LaunchError | None:
    # Behind `sh` or `env`, a missing program shows only as their complaint.
    complaint = output.exit_code == _NOT_FOUND and output.stderr.startswith(("sh:", "env:"))
    if output.problem == "missing" or (complaint and tool in output.stderr.partition("\n")[0]):
        return "tool-missing", f"{tool} was not found on {'the controller' if node == CONTROLLER else node}"
    return None


def last_words(output: Output) -> str:
    """Why a short command failed, in one line."""
    lines = (output.stderr.strip() or output.stdout.strip()).splitlines()
    if output.problem == "timeout":
        return "no answer in time"
    return lines[-1].strip() if lines else output.problem or f"exit status {output.exit_code}"
