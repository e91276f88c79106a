"""`nvidia-smi --query-gpu` and `--query-compute-apps`."""

from collections.abc import Callable, Container
from typing import NamedTuple

from railcheck.simulator.commands.call import Exit, Result
from railcheck.simulator.model.gpu import Gpu
from railcheck.simulator.model.node import Node


class _Moment(NamedTuple):
    node: Node
    position: int
    gpu: Gpu
    working: bool
    throttled: bool


def active(flag: bool) -> str:
    return "Active" if flag else "Not Active"


_FIELDS: dict[str, Callable[[_Moment], object]] = {
    "index": lambda now: now.position,
    "name": lambda now: now.gpu.name,
    "uuid": lambda now: now.gpu.uuid,
    "serial": lambda now: now.gpu.serial,
    "pci.bus_id": lambda now: now.gpu.bus_id,
    "driver_version": lambda now: now.node.versions.driver,
    "vbios_version": lambda now: now.gpu.vbios,
    "pstate": lambda now: f"[{now.gpu.error}]" if now.gpu.error else "P0" if now.working else "P8",
    "utilization.gpu": lambda now: 100 * now.working,
    "pcie.link.gen.current": lambda now: now.gpu.pci.link.gen if now.working else 1,
    "pcie.link.gen.max": lambda now: now.gpu.pci.link.max_gen,
    "pcie.link.width.current": lambda now: now.gpu.pci.link.width,
    "pcie.link.width.max": lambda now: now.gpu.pci.link.max_width,
    "clocks_throttle_reasons.hw_slowdown": lambda now: active(now.throttled),
    "clocks_throttle_reasons.hw_thermal_slowdown": lambda now: active(now.throttled),
    "clocks_throttle_reasons.hw_power_brake_slowdown": lambda now: active(False),
}
_PROCESS_HEADINGS = {"pid": "pid", "process_name": "process_name", "used_memory": "used_gpu_memory [MiB]"}


def _names(fields: str, known: Container[str]) -> list[str]:
    names = fields.replace("clocks_event_reasons", "clocks_throttle_reasons").split(",")
    for name in names:
        if name not in known:
            raise Exit(Result(f'Field "{name}" is not a valid field to query.\n\n', exit_code=2))
    return names


class Query:
    def __init__(self, node: Node, gpus: dict[int, Gpu], fields: str, style: str) -> None:
        self._node, self._gpus = node, gpus
        names = _names(fields, _FIELDS)
        self._readers = [_FIELDS[name] for name in names]
        self.header = "" if "noheader" in style else ", ".join(names) + "\n"

    def rows(self, time: float) -> str:
        moments = [
            _Moment(self._node, index, gpu, gpu.working(time), gpu.throttled(time))
            for index, gpu in self._gpus.items()
        ]
        return "".join([", ".join([str(read(now)) for read in self._readers]) + "\n" for now in moments])


def processes(gpus: dict[int, Gpu], fields: str, style: str) -> str:
    names = _names(fields, _PROCESS_HEADINGS)
    rows = [] if "noheader" in style else [_PROCESS_HEADINGS]
    memory = "71234" if "nounits" in style else "71234 MiB"
    for gpu in gpus.values():
        rows += [
            {"pid": str(pid), "process_name": name, "used_memory": memory}
            for pid, name in gpu.processes.items()
        ]
    return "".join(", ".join(row[name] for name in names) + "\n" for row in rows)
