"""nvidia-smi: GPU facts, samples under load, NVLink status and running processes."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Literal

from railcheck.tools import Argv, Unreadable
from railcheck.tools.shape import known_shape
from railcheck.tools.sysfs import pci_address

# One unknown field fails a whole --query-gpu, and the health fields differ by driver. -q has them all.
ARGV: Argv = ("nvidia-smi", "-q")

# Newer drivers renamed some of these, but only the old names work on all of them.
SAMPLE_FIELDS = (
    "index",
    "pci.bus_id",
    "pstate",
    "utilization.gpu",
    "pcie.link.gen.current",
    "pcie.link.gen.max",
    "pcie.link.width.current",
    "pcie.link.width.max",
    "clocks_throttle_reasons.hw_slowdown",
    "clocks_throttle_reasons.hw_thermal_slowdown",
    "clocks_throttle_reasons.hw_power_brake_slowdown",
)
SAMPLE_ARGV: Argv = ("nvidia-smi", f"--query-gpu={','.join(SAMPLE_FIELDS)}", "--format=csv,noheader,nounits")
NVLINK_ARGV: Argv = ("nvidia-smi", "nvlink", "-s")
# The header stays, so that idle GPUs can be told from no output at all.
PROCESSES_ARGV: Argv = ("nvidia-smi", "--query-compute-apps=pid,process_name,used_memory", "--format=csv")

SLOWDOWNS = ("HW Slowdown", "HW Thermal Slowdown", "HW Power Brake Slowdown")

Failure = Literal[
    "driver-library-mismatch",
    "gpu-off-bus",
    "driver-not-loaded",
    "no-permission",
    "no-gpus",
    "power-cable",
    "interrupt-problem",
    "library-missing",
    "inforom-corrupt",
]
_FAILURE_BY_TEXT: dict[str, Failure] = {
    "Driver/library version mismatch": "driver-library-mismatch",
    "Unable to determine the device handle": "gpu-off-bus",
    "GPU is lost": "gpu-off-bus",
}
_FAILURE_BY_EXIT_CODE: dict[int | None, Failure] = {
    4: "no-permission",
    6: "no-gpus",
    8: "power-cable",
    9: "driver-not-loaded",
    10: "interrupt-problem",
    12: "library-missing",
    14: "inforom-corrupt",
    15: "gpu-off-bus",
    18: "driver-library-mismatch",
}

_ABSENT = frozenset({"N/A", "Not Supported", "Insufficient Permissions"})
_FLAGS = {"Yes": True, "No": False, "Enabled": True, "Disabled": False, "Active": True, "Not Active": False}
_UNCORRECTABLE = re.compile(r"Uncorrectable[^:\n]*: (.*)")
_NVLINK_GPU = re.compile(r"GPU (\d{1,3}): .*\(UUID: .*\)")
_NVLINK = re.compile(r"Link \d+: (?:(\d+(?:\.\d+)?) GB/s|<inactive>)")


@dataclass(frozen=True, slots=True)
class Gpu:
    """None stands for a value that this GPU or driver does not report."""

    index: int
    pci: str
    name: str
    uuid: str | None
    serial: str | None
    part_number: str | None
    vbios: str | None
    memory_mib: int | None
    ecc_enabled: bool | None
    uncorrectable_ecc: int | None
    """Since the driver was loaded."""
    sram_threshold_exceeded: bool | None
    remap_pending: bool | None
    remap_failed: bool | None
    retirement_pending: bool | None
    slowdowns: tuple[str, ...] | None
    """Those of `SLOWDOWNS` that are active."""
    fabric_state: str | None
    fabric_status: str | None
    replays: int | None
    """PCIe packets sent again since the GPU's last reset."""


@dataclass(frozen=True, slots=True)
class Report:
    driver: str
    cuda: str | None
    gpus: tuple[Gpu, ...]


@dataclass(frozen=True, slots=True)
class Sample:
    index: int
    pci: str
    generation: int | None
    max_generation: int | None
    width: int | None
    max_width: int | None
    slowdowns: tuple[str, ...] | None


@dataclass(frozen=True, slots=True)
class Process:
    pid: int
    name: str
    memory_mib: int | None


def failure(exit_code: int | None, text: str) -> Failure | None:
    """Why nvidia-smi failed, where it says. None does not mean that it succeeded."""
    for fragment, cause in _FAILURE_BY_TEXT.items():
        if fragment in text:
            return cause
    return _FAILURE_BY_EXIT_CODE.get(exit_code)


@known_shape("nvidia-smi -q")
def parse(text: str) -> Report:
    head, *blocks = re.split(r"\nGPU (?=[0-9A-Fa-f]{4,8}:)", text)
    driver, attached = _field(head, "Driver Version"), _number(_field(head, "Attached GPUs"))
    if driver is None or attached is None:
        raise Unreadable(f"nvidia-smi printed no report: {text.strip()[:200]!r}")
    # Processes comes after everything that is read here.
    whole = sum("\n    Processes" in block for block in blocks)
    if not attached == whole == len(blocks):
        raise Unreadable(f"nvidia-smi counts {attached} GPUs but describes {whole} in full")
    gpus = tuple(_gpu(index, block) for index, block in enumerate(blocks))
    return Report(driver, _field(head, "CUDA Version"), gpus)


@known_shape("nvidia-smi --query-gpu")
def parse_samples(text: str) -> tuple[Sample, ...]:
    """The joined outputs of any number of runs, in order."""
    samples = tuple(_sample(line) for line in text.splitlines() if line.strip())
    if not samples:
        raise Unreadable("nvidia-smi printed no samples")
    return samples


def parse_nvlinks(text: str) -> dict[int, int]:
    """Active links by GPU index. A GPU without NVLink may be left out, which means none."""
    active: dict[int, int] = {}
    gpu = None
    for line in filter(None, map(str.strip, text.splitlines())):
        if gpu is not None and (link := _NVLINK.fullmatch(line)):
            active[gpu] += float(link[1] or 0) > 0
        elif header := _NVLINK_GPU.fullmatch(line):
            gpu = int(header[1])
            active[gpu] = 0
        elif "all links are inactive" not in line.lower() and "support" not in line.lower():
            raise Unreadable(f"nvidia-smi nvlink printed {line[:200]!r}")
    if not active:
        raise Unreadable("nvidia-smi nvlink lists no GPU")
    return active


@known_shape("nvidia-smi --query-compute-apps")
def parse_processes(text: str) -> tuple[Process, ...]:
    """One entry for each process on each GPU that it uses."""
    header, newline, rows = text.partition("\n")
    if not (newline and header.startswith("pid, process_name")):
        raise Unreadable(f"nvidia-smi printed no process list: {header[:200]!r}")
    processes = []
    for row in filter(None, rows.splitlines()):
        pid, *name, memory = row.split(", ")
        processes.append(Process(int(pid), ", ".join(name), _number(_present(memory))))
    return tuple(processes)


def _gpu(index: int, block: str) -> Gpu:
    pci = pci_address(block.partition("\n")[0])
    name = _field(block, "Product Name")
    if name is None:
        raise Unreadable(f"nvidia-smi gives no name for GPU {pci}")
    ecc, rows = _section(block, "ECC Errors"), _section(block, "Remapped Rows")
    reasons, fabric = _section(block, "Clocks (?:Event|Throttle) Reasons"), _section(block, "Fabric")
    try:
        return Gpu(
            index=index,
            pci=pci,
            name=name,
            uuid=_field(block, "GPU UUID"),
            serial=_field(block, "Serial Number"),
            part_number=_field(block, "Board Part Number") or _field(block, "GPU Part Number"),
            vbios=_field(block, "VBIOS Version"),
            memory_mib=_number(_field(_section(block, "FB Memory Usage"), "Total")),
            ecc_enabled=_flag(_field(_section(block, "E(?:CC|cc) Mode"), "Current")),
            uncorrectable_ecc=_uncorrectable(ecc.partition("Aggregate")[0]),
            sram_threshold_exceeded=_flag(_field(ecc, "SRAM Threshold Exceeded")),
            remap_pending=_flag(_field(rows, "Pending")),
            remap_failed=_flag(_field(rows, "Remapping Failure Occurred")),
            retirement_pending=_flag(_field(block, "Pending Page Blacklist")),
            slowdowns=_slowdowns([_field(reasons, reason) for reason in SLOWDOWNS]),
            fabric_state=_field(fabric, "State"),
            fabric_status=_field(fabric, "Status"),
            replays=_number(_field(block, "Replays Since Reset")),
        )
    except Unreadable as error:
        raise Unreadable(f"GPU {pci}: {error}") from error


def _uncorrectable(volatile: str) -> int | None:
    # Before Ampere they are called double-bit errors, and come with a total.
    if "Double Bit" in volatile:
        return _number(_field(volatile.partition("Double Bit")[2], "Total"))
    counts = [_number(_present(value)) for value in _UNCORRECTABLE.findall(volatile)]
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def _sample(line: str) -> Sample:
    cells = [_present(cell) for cell in line.split(",")]
    if len(cells) != len(SAMPLE_FIELDS):
        raise Unreadable(f"nvidia-smi printed {line[:200]!r} in place of a sample")
    index, pci, _, _ = cells[:4]  # The state and the use are there for whoever reads the evidence.
    generation, max_generation, width, max_width = map(_number, cells[4:8])
    return Sample(
        index=int(index or ""),
        pci=pci_address(pci or ""),
        generation=generation,
        max_generation=max_generation,
        width=width,
        max_width=max_width,
        slowdowns=_slowdowns(cells[8:]),
    )


def _slowdowns(values: list[str | None]) -> tuple[str, ...] | None:
    flags = [_flag(value) for value in values]
    active = tuple(reason for reason, flag in zip(SLOWDOWNS, flags, strict=True) if flag)
    # The first reason includes the other two, so only it can show that none is active.
    return active if active or flags[0] is False else None


def _section(block: str, title: str) -> str:
    match = _section_pattern(title).search(block)
    return match[1] if match else ""


@cache
def _section_pattern(title: str) -> re.Pattern[str]:
    return re.compile(rf"\n    {title} *((?:\n     .*)+)")


def _field(text: str, key: str) -> str | None:
    match = _field_pattern(key).search(text)
    return _present(match[1]) if match else None


@cache
def _field_pattern(key: str) -> re.Pattern[str]:
    # The look-behind keeps out longer keys that end alike. It comes second, as a literal start is faster.
    return re.compile(rf"{key}(?<!\w {key}) *: (.*)")


def _present(value: str) -> str | None:
    value = value.strip().strip("[]")
    return None if value in _ABSENT else value


def _number(value: str | None) -> int | None:
    if value is None:
        return None
    digits = value.removesuffix(" MiB")
    if not digits.isdecimal():
        raise Unreadable(f"nvidia-smi printed {value!r} in place of a number")
    return int(digits)


def _flag(value: str | None) -> bool | None:
    if value is None:
        return None
    if value not in _FLAGS:
        raise Unreadable(f"nvidia-smi printed {value!r} in place of a yes or no")
    return _FLAGS[value]
