"""Why nccl-tests did not start. A message names no node, so that a site's one mistake is one finding."""

import re
from dataclasses import replace

from railcheck.judge.benchmark import Job
from railcheck.judge.facts.packages import WITHOUT_MPI
from railcheck.measure.launchers.common import last_words
from railcheck.measure.launchers.job import Launched, LaunchError
from railcheck.remote.protocol import Output
from railcheck.tools import signatures

# nccl-tests prints none of these before its ranks have exchanged their host names through MPI.
_PAST_MPI = re.compile(r"# nThread|#  Rank|Test (?:CUDA|NCCL) failure|Invalid number of GPUs|NCCL INFO")
_NO_LIBRARY = re.compile(r"error while loading shared libraries: ([^\s:]{1,200}):")
_NO_DAEMON = re.compile(r"\b[op]rted: (?:command not found|not found|No such file)")
_NO_PROGRAM = re.compile(
    r"unable to find the specified executable|application as it could not access"
    r"|(?:execve\(\):|failed to run command) .{0,300}?No such file"
)


def mpi_worked(output: Output) -> bool:
    return output.ok or bool(_PAST_MPI.search(output.text))


def missing_part(output: Output) -> LaunchError | None:
    if library := _NO_LIBRARY.search(output.text):
        return (
            "tool-missing",
            f"the ranks cannot load {library[1]}; give its folder under `nccl.library_path`",
        )
    if _NO_DAEMON.search(output.text):
        return "tool-missing", "a login from another node does not find Open MPI; set `nccl.mpi_home`"
    if _NO_PROGRAM.search(output.text):
        return (
            "tool-missing",
            f"nccl-tests was not found; give its folder under `nccl.bin_dir`, or {WITHOUT_MPI}",
        )
    return None


def with_missing_part(job: Job, launched: Launched) -> Launched:
    if job.site_mpi or launched.launch_error or "job" not in launched.outputs:
        return launched
    output = launched.outputs["job"][1]
    if output.ok or not (error := missing_part(output)):
        return launched
    return replace(launched, launch_error=error, launch_error_at=None if job.nodes[1:] else job.nodes[0])


def of_trial(output: Output, limit_s: float) -> LaunchError:
    """Always a matter of set-up: no GPU and no HCA has been used by then."""
    for found in signatures.fatal(output.text):
        cause, failed = found.signature.causes[0], f'a trial job failed with "{found.line}"'
        if cause in ("mpi-picks-docker0", "firewall-blocks-bootstrap"):
            return "mpi-cannot-connect", failed
        if found.signature.setup and cause != "benchmark-failed":
            return "launcher-failed", f"{failed}. {found.signature.meaning}"
    if output.duration_s >= limit_s:
        return "mpi-cannot-connect", f"MPI carried no message between the nodes in a trial of {limit_s:g} s"
    return "launcher-failed", f"a trial job failed before MPI had started: {last_words(output)}"
