"""docker, podman, apptainer and enroot. A container has only the devices and variables that it is given."""

from dataclasses import replace

from railcheck.simulator import chance
from railcheck.simulator.commands.call import Call, Exit, Later, Result, failure
from railcheck.simulator.commands.options import Options

_RUN = Options(
    "--rm --interactive|-i --pull= --label= --network= --uts= --ipc= --cap-add= --ulimit= --gpus= --device= "
    "--cpuset-cpus= --env|-e= --entrypoint= --volume|-v= --privileged --shm-size= --user|-u=",
    exit_code=125,
)
_EXEC = Options("--nv --bind|-B= --no-privs --writable-tmpfs --env=", exit_code=255)
_START = Options("--env|-e= --mount|-m= --root|-r --rw|-w")
_NEED_RDMA = ("ib_write_bw", "ib_read_bw", "ib_write_lat")
_SOCKET = (
    "permission denied while trying to connect to the Docker daemon socket at unix:///var/run/docker.sock"
)
_NO_IMAGE = {
    "docker": ("docker: Error response from daemon: No such image: {}.", 125),
    "podman": ("Error: {}: image not known", 125),
    "apptainer": ("FATAL:   could not open image {0}: lstat {0}: no such file or directory", 255),
    "enroot": ("[ERROR] No such file or directory: {}", 1),
}


def engine(call: Call) -> Result | Later:
    verb, image = call.args[0], call.args[-1]
    if verb == "pull":
        call.node.has_image = True
    if verb != "run":
        _require_image(call, image)
        return Result(f"{image}@sha256:{chance.bits(image, 64):064x} sha256:{0:064x}\n" * (verb == "image"))
    flags, (image, *argv) = _RUN.split((call.program, *call.args[1:]), stop_at_word=True)
    _require_image(call, image)
    given = dict(flags)
    has_gpus = "--gpus" in given if call.program == "docker" else ("--device", "nvidia.com/gpu=all") in flags
    has_rdma = ("--device", "/dev/infiniband") in flags and given.get("--network") == "host"
    argv = argv[2:] if given.get("--entrypoint") == "timeout" else argv
    inside = replace(
        call,
        env=_passed(call, flags),
        cpus=given.get("--cpuset-cpus", call.cpus * (call.program == "podman")),
    )
    return _start(inside, argv, has_gpus=has_gpus, has_rdma=has_rdma)


def apptainer(call: Call) -> Result | Later:
    flags, (image, *argv) = _EXEC.split((call.program, *call.args[1:]), stop_at_word=True)
    _require_image(call, image)
    env = {name.removeprefix("APPTAINERENV_"): value for name, value in call.env.items()}
    return _start(replace(call, env=env), argv, has_gpus="--nv" in dict(flags), has_rdma=True)


def enroot(call: Call) -> Result | Later:
    flags, (image, *argv) = _START.split((call.program, *call.args[1:]), stop_at_word=True)
    _require_image(call, image)
    env = _passed(call, flags)
    has_gpus = "NVIDIA_VISIBLE_DEVICES" in env and "compute" in env.get("NVIDIA_DRIVER_CAPABILITIES", "")
    return _start(replace(call, env=env), argv, has_gpus=has_gpus, has_rdma="MELLANOX_VISIBLE_DEVICES" in env)


def program_in(argv: tuple[str, ...]) -> tuple[str, ...]:
    """Of a rank that a launcher starts through `apptainer exec`."""
    _, (_, *command) = _EXEC.split((argv[0], *argv[2:]), stop_at_word=True)
    return _without_wrappers(command)


def _passed(call: Call, flags: list[tuple[str, str]]) -> dict[str, str]:
    variables = (value.partition("=") for flag, value in flags if flag == "--env")
    return {name: value if is_given else call.env[name] for name, is_given, value in variables}


def _require_image(call: Call, image: str) -> None:
    if call.node.denies_containers and not call.root:
        raise Exit(failure(_SOCKET if call.program == "docker" else "Error: Operation not permitted", 126))
    if not call.node.has_image:
        message, code = _NO_IMAGE[call.program]
        raise Exit(failure(message.format(image), code))


def _without_wrappers(argv: list[str]) -> tuple[str, ...]:
    argv = argv[1:] if argv[0] == "env" else argv
    return tuple(argv[4:] if argv[:2] == ["sh", "-c"] else argv)


def _start(call: Call, argv: list[str], *, has_gpus: bool, has_rdma: bool) -> Result | Later:
    inside = replace(call, argv=_without_wrappers(argv), in_image=True)
    if inside.program in _NEED_RDMA and not has_rdma and "-d" in inside.args:
        return failure(" Did not detect devices\n Unable to find the Infiniband/RoCE device")
    if not has_gpus and (inside.program == "python3" or any("--use_cuda" in each for each in inside.args)):
        return failure("libcuda.so.1: cannot open shared object file: No such file or directory", 127)
    return inside.start() or failure(f"env: '{inside.argv[0]}': No such file or directory", 127)
