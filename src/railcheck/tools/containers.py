"""Running a command inside an image, under docker, podman, apptainer or enroot."""

import math
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from railcheck.tools import Argv, Unreadable

Runtime = Literal["docker", "podman", "apptainer", "enroot"]
ENGINES = ("docker", "podman")
"""Their containers do not descend from the client, and outlive it."""

LABEL = "railcheck"

_GPU_FLAGS = {"docker": "--gpus=all", "podman": "--device=nvidia.com/gpu=all", "apptainer": "--nv"}
_DIGEST = re.compile(r"(?:sha256:)?([0-9a-f]{64})\b")
_DENIED = re.compile(r"permission denied|operation not permitted|user namespace", re.IGNORECASE)
_NO_IMAGE = re.compile(
    r"No such image|image not known|(?:could not open|failed to open|unable to open).{0,300}no such file"
    r"|^\[ERROR\] No such file or directory",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True, slots=True)
class Image:
    runtime: Runtime
    name: str
    args: Sequence[str] = ()
    """The site's own."""
    path: Sequence[str] = ()
    """More folders to search for programs in it."""
    gpus: bool = False
    rdma: bool = False

    def prefix(self, variables: Sequence[str], *, run_id: str, deadline_s: float, cpus: str = "") -> Argv:
        """What goes before a command. The variables are taken from `client_env`, so no secret shows."""
        if self.runtime in ENGINES:
            # The engine's container needs a deadline of its own, and a first process that passes signals on.
            start = (*self._engine_flags(run_id, cpus), *(f"--env={name}" for name in variables))
            limit = ("--signal=KILL", str(math.ceil(deadline_s)))
            return (*start, "--entrypoint=timeout", *self.args, self.name, *limit, *self._with_path())
        if self.runtime == "apptainer":
            return self.rank_prefix()
        given = [*(f"{name}={value}" for name, value in self.enroot_hooks().items()), *variables]
        flags = (word for variable in given for word in ("--env", variable))
        return ("enroot", "start", *flags, *self.args, self.name, "env", *self._with_path())

    def rank_prefix(self) -> Argv:
        """apptainer shares the host's network, devices, IPC and limits, and passes MPI's variables on."""
        gpus = [_GPU_FLAGS["apptainer"]] * self.gpus
        return ("apptainer", "exec", *gpus, *self.args, self.name, "env", *self._with_path())

    def enroot_hooks(self) -> dict[str, str]:
        """Each of its hooks does nothing unless its variable is set."""
        gpus = {"NVIDIA_VISIBLE_DEVICES": "all", "NVIDIA_DRIVER_CAPABILITIES": "compute,utility"}
        return (gpus if self.gpus else {}) | ({"MELLANOX_VISIBLE_DEVICES": "all"} if self.rdma else {})

    def client_env(self, env: Mapping[str, str]) -> dict[str, str]:
        """apptainer drops a library path unless it is meant for the container."""
        marker = "APPTAINERENV_" if self.runtime == "apptainer" else ""
        return {marker + name: value for name, value in env.items()}

    def _engine_flags(self, run_id: str, cpus: str) -> list[str]:
        flags = [self.runtime, "run", "--rm", "--interactive", "--pull=never", f"--label={LABEL}={run_id}"]
        flags += [
            "--network=host",
            "--uts=host",
            "--ipc=host",
            "--cap-add=IPC_LOCK",
            "--ulimit=memlock=-1:-1",
        ]
        flags += [_GPU_FLAGS[self.runtime]] * self.gpus + ["--device=/dev/infiniband"] * self.rdma
        # podman's containers inherit the client's CPUs, and need no cgroup for it.
        return flags + [f"--cpuset-cpus={cpus}"] * bool(cpus and self.runtime == "docker")

    def _with_path(self) -> Argv:
        folders = shlex.quote(":".join(self.path))
        return ("sh", "-c", f'PATH={folders}:"$PATH" exec "$@"', "sh") if self.path else ()


def pull_argv(runtime: str, image: str) -> Argv:
    """apptainer keeps what it has once run."""
    return (runtime, "pull", "--quiet", image) if runtime in ENGINES else (runtime, "exec", image, "true")


def digest_argv(runtime: str, image: str) -> Argv:
    """The registry's digest comes first. An image that was never pushed has only its id."""
    return (runtime, "image", "inspect", "--format={{range .RepoDigests}}{{.}} {{end}}{{.Id}}", image)


def parse_digest(text: str) -> str:
    if found := _DIGEST.search(text):
        return f"sha256:{found[1]}"
    raise Unreadable("the image has no digest")


def removal_argv(runtime: str, run_id: str) -> Argv:
    listing = shlex.join((runtime, "ps", "--all", "--quiet", f"--filter=label={LABEL}={run_id}"))
    return ("sh", "-c", f"{listing} | xargs -r {runtime} rm --force")


def why_not_started(text: str) -> Literal["container-image-missing", "container-denied", "container-failed"]:
    if _NO_IMAGE.search(text):
        return "container-image-missing"
    return "container-denied" if _DENIED.search(text) else "container-failed"
