"""What the driver's management library, NVML, tells of one GPU. None is a value that it does not give."""

import ctypes
import os
from contextlib import suppress
from ctypes import byref, c_uint, c_uint64, c_void_p
from statistics import median
from typing import Any

from railcheck.burn.program.driver import library
from railcheck.burn.program.output import Stop

# From nvml.h.
CORRECTED, UNCORRECTED, SINCE_DRIVER_LOAD = 0, 1, 0
CORE_SENSOR, SM_CLOCK = 0, 1
CLOCK_REASONS = {
    "Applications Clocks Setting": 0x2,
    "SW Power Cap": 0x4,
    "HW Slowdown": 0x8,
    "SW Thermal Slowdown": 0x20,
    "HW Thermal Slowdown": 0x40,
    "HW Power Brake Slowdown": 0x80,
}
MOST_PROCESSES = 256


class ProcessInfo(ctypes.Structure):
    _fields_ = (("pid", c_uint), ("used_bytes", c_uint64))


class Sensors:
    def __init__(self, index: int) -> None:
        self._nvml = library("libnvidia-ml.so.1")
        self._device = c_void_p()
        code = self._nvml.nvmlInit_v2() or self._nvml.nvmlDeviceGetHandleByIndex_v2(
            index, byref(self._device)
        )
        if code:
            raise Stop("invalid", f"NVML cannot open GPU {index} (error {code})")
        self.uuid, self.name = self._text("UUID"), self._text("Name")
        self._samples: "list[dict[str, Any]]" = []

    def bind_to_local_cpus(self) -> bool:
        """Host memory that is allocated from now on then lies on the GPU's own NUMA node."""
        return not self._nvml.nvmlDeviceSetCpuAffinity(self._device)

    def require_sole_use(self, own_contexts: int) -> None:
        """By their number, since in a container NVML gives ids that are not this process's own."""
        count, processes = c_uint(MOST_PROCESSES), (ProcessInfo * MOST_PROCESSES)()
        if self._get("ComputeRunningProcesses", byref(count), processes):
            pids = [process.pid for process in processes[: count.value]]
            if len(pids) > own_contexts:
                others = [pid for pid in pids if pid != os.getpid()] or pids
                raise Stop("busy", ", ".join(map(describe_process, others)))

    def counters(self) -> "dict[str, int | None]":
        corrected_rows, uncorrected_rows, pending, failed = (c_uint() for _ in range(4))
        has_rows = self._get("RemappedRows", *map(byref, (corrected_rows, uncorrected_rows, pending, failed)))
        return {
            "corrected_ecc": self._number("TotalEccErrors", CORRECTED, SINCE_DRIVER_LOAD),
            "uncorrected_ecc": self._number("TotalEccErrors", UNCORRECTED, SINCE_DRIVER_LOAD),
            "remapped_rows": corrected_rows.value + uncorrected_rows.value if has_rows else None,
        }

    def maximums(self) -> "dict[str, float | None]":
        return {
            "default_limit_w": self._watts("PowerManagementDefaultLimit"),
            "max_pcie_generation": self._number("MaxPcieLinkGeneration"),
            "max_pcie_width": self._number("MaxPcieLinkWidth"),
        }

    def sample(self) -> None:
        """Call it while the GPU works."""
        self._samples.append(
            {
                "power_w": self._watts("PowerUsage"),
                "limit_w": self._watts("EnforcedPowerLimit"),
                "temperature_c": self._number("Temperature", CORE_SENSOR),
                "clock_mhz": self._number("ClockInfo", SM_CLOCK),
                "pcie_generation": self._number("CurrPcieLinkGeneration"),
                "pcie_width": self._number("CurrPcieLinkWidth"),
                "reasons": self._number("CurrentClocksThrottleReasons"),
            }
        )

    def summary(self) -> "dict[str, object]":
        """Of the samples since the last one. `reasons` has the share of them that showed each."""
        samples, self._samples = self._samples, []
        read = {key: [each[key] for each in samples if each[key] is not None] for key in samples[0]}
        masks = read.pop("reasons")
        picks: "dict[str, Any]" = {"power_w": median, "clock_mhz": median, "limit_w": min}
        summary = {key: picks.get(key, max)(values) if values else None for key, values in read.items()}
        counts = {reason: sum(bool(mask & bit) for mask in masks) for reason, bit in CLOCK_REASONS.items()}
        shares = {reason: round(count / len(masks), 4) for reason, count in counts.items() if count}
        return {**summary, "reasons": shares if masks else None}

    def _get(self, name: str, *arguments: object) -> bool:
        function = getattr(self._nvml, f"nvmlDeviceGet{name}", None)
        return function is not None and not function(self._device, *arguments)

    def _number(self, name: str, *arguments: int) -> "int | None":
        value = c_uint64()  # NVML fills 32 or 64 bits, and its machines are all little-endian.
        return value.value if self._get(name, *arguments, byref(value)) else None

    def _watts(self, name: str) -> "float | None":
        milliwatts = self._number(name)
        return None if milliwatts is None else round(milliwatts / 1000, 1)

    def _text(self, name: str) -> str:
        text = ctypes.create_string_buffer(96)
        self._get(name, text, len(text))
        return text.value.decode(errors="replace")


def describe_process(pid: int) -> str:
    with suppress(OSError), open(f"/proc/{pid}/comm", encoding="utf-8", errors="replace") as name:
        return f"{name.read().strip()} (pid {pid})"
    return f"pid {pid}"
