"""`nvidia-smi`: picks the form that was asked for, or fails as a broken driver does."""

from dataclasses import replace

from railcheck.simulator import chance
from railcheck.simulator.commands import nvidia_query, nvidia_report, nvidia_topology
from railcheck.simulator.commands.call import Call, Later, Result, hang, sample_times
from railcheck.simulator.model.gpu import Gpu

_NO_DRIVER = (
    "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver. "
    "Make sure that the latest NVIDIA driver is installed and running.\n"
)
_INFOROM_CORRUPT, _GPU_LOST = 14, 15
_TAKE_VALUES = {"-i": "--id", "-lms": "--loop-ms", "-d": "--display"}
_KNOWN = {"-q", "-L", "-m", "-s", "--format", "--query-gpu", "--query-compute-apps", "topo", "nvlink"}


def emulate(call: Call) -> Result | Later:
    node = call.node
    if "nvidia" not in node.modules:
        return Result(_NO_DRIVER, exit_code=9)
    if node.nvml_version:
        message = "Failed to initialize NVML: Driver/library version mismatch\nNVML library version: "
        return Result(f"{message}{node.nvml_version}\n", exit_code=18)
    shown = dict(enumerate(gpu for gpu in node.fitted_gpus if not gpu.hidden))
    lost = "".join(
        f"Unable to determine the device handle for GPU{index}: {gpu.pci.bdf}: Unknown Error\n"
        for index, gpu in shown.items()
        if not gpu.on_bus
    )
    # Older drivers give up at a lost GPU. Newer ones go on with the others.
    if lost and not chance.bits(f"goes on {node.name}", 1):
        return Result(lost, exit_code=_GPU_LOST)
    flags = _flags(call.args)
    if unknown := flags.keys() - _KNOWN - set(_TAKE_VALUES.values()):
        return Result(
            f"ERROR: Option {min(unknown)} is not recognized. Please run 'nvidia-smi -h'.\n", exit_code=2
        )
    gpus = {
        index: gpu for index, gpu in shown.items() if gpu.on_bus and _chosen(index, gpu, flags.get("--id"))
    }
    if not gpus:
        return Result(f"{lost}No devices were found\n", exit_code=6)
    result = _show(call, flags, gpus)
    if isinstance(result, Result) and lost:
        return replace(result, stdout=lost + result.stdout, exit_code=_GPU_LOST)
    corrupt = [gpu for gpu in gpus.values() if gpu.inforom_corrupt]
    if isinstance(result, Result) and corrupt and "-q" in flags:
        warnings = "".join(f"WARNING: infoROM is corrupted at gpu {gpu.pci.bdf.upper()}\n" for gpu in corrupt)
        return replace(result, stdout=result.stdout + warnings, exit_code=_INFOROM_CORRUPT)
    return result


def _flags(args: tuple[str, ...]) -> dict[str, str]:
    flags = {}
    words = iter(args)
    for word in words:
        name, _, value = word.partition("=")
        flags[_TAKE_VALUES.get(name, name)] = next(words, "") if word in _TAKE_VALUES else value
    return flags


def _chosen(index: int, gpu: Gpu, ids: str | None) -> bool:
    names = {str(index), gpu.pci.bdf, gpu.bus_id.lower()}
    return ids is None or bool(set(ids.lower().split(",")) & (names | {gpu.uuid.lower()}))


def _show(call: Call, flags: dict[str, str], gpus: dict[int, Gpu]) -> Result | Later:
    node, style = call.node, flags.get("--format", "")
    if "--query-gpu" in flags:
        query = nvidia_query.Query(node, gpus, flags["--query-gpu"], style)
        if "--loop-ms" not in flags:
            return Result(query.header + query.rows(call.time))
        interval_s = int(flags["--loop-ms"]) / 1000
        return lambda: hang(
            query.header + "".join(map(query.rows, sample_times(call.time, call.model.now, interval_s)))
        )
    if "--query-compute-apps" in flags:
        return Result(nvidia_query.processes(gpus, flags["--query-compute-apps"], style))
    if "topo" in flags:
        return Result(nvidia_topology.matrix(node, gpus))
    if "nvlink" in flags:
        return Result(nvidia_topology.nvlinks(node, gpus, call.time))
    if "-q" in flags:
        return Result(nvidia_report.report(node, gpus, call.time), duration_s=1)
    return Result("".join(nvidia_topology.title(index, gpu) for index, gpu in gpus.items()))
