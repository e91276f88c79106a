"""nvidia-smi: GPU facts, samples under load, NVLink status and running processes."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from railcheck.tools import Argv, Unreadable, nvidia_smi_health
from railcheck.tools import nvidia_smi_text as smi
from railcheck.tools.nvidia_smi_health import CLOCK_REASONS, ECC_MODE, Concern, Health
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
    smi.NO_HANDLE: "gpu-off-bus",
    smi.LOST: "gpu-off-bus",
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

_NAMELESS = "NVIDIA Graphics Device"
"""As a driver calls a GPU that is newer than itself."""
_NAME_BY_DEVICE_ID = {
    "0x290110DE": "NVIDIA B200",
    "0x294110DE": "NVIDIA GB200",
    "0x318210DE": "NVIDIA B300",
    "0x31A110DE": "NVIDIA GB300",
    "0x31C210DE": "NVIDIA GB300",
}
_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_FLAGS = {"Yes": True, "No": False, "Enabled": True, "Disabled": False, "Active": True, "Not Active": False}
_BLOCK = re.compile(r"\nGPU (?=[0-9A-Fa-f]{4,8}:[0-9A-Fa-f]{2}:)")
_BAD_INFOROM = re.compile(r"infoROM is corrupted at gpu ([0-9A-Fa-f:]+\.\d)")
_NVLINK_GPU = re.compile(r"GPU (\d{1,3}): (.*)")
# An idle link may sleep, and wakes when it is used.
_NVLINK = re.compile(r"Link \d+(?:: (\d+(?:\.\d+)?) GB/s.*|: <inactive>|( in Sleep state))")
_SAMPLE = re.compile(r"\d{1,3}, .*")


class Clique(NamedTuple):
    """GPUs can use NVLink between nodes only if both values are equal."""

    cluster_uuid: str
    number: str

    def __str__(self) -> str:
        return f"clique {self.number} of {self.cluster_uuid}"


@dataclass(frozen=True, slots=True)
class Gpu:
    """None stands for a value that this GPU or driver does not report, or that could not be read."""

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
    clique: Clique | None
    """None where NVLink ends within the node."""
    has_c2c: bool
    """It reaches its host over NVLink-C2C, and not over PCIe."""
    replays: int | None
    """PCIe packets sent again since the GPU's last reset."""
    lifetime_uncorrectable_ecc: int | None
    corrected_ecc: int | None
    """Since the driver was loaded."""
    temperature_c: float | None
    power_limit_w: float | None
    """The one in force."""
    default_power_limit_w: float | None
    exclusive: bool
    """Only one process at a time may use it."""
    pending_modes: tuple[str, ...]
    """Changes for the worse that the next reset will bring."""
    health: Health


@dataclass(frozen=True, slots=True)
class Report:
    driver: str
    cuda: str | None
    gpus: tuple[Gpu, ...]
    lost: tuple[str, ...] = ()
    """The addresses of GPUs that the driver has lost. They keep their indices, which `gpus` skips."""


@dataclass(frozen=True, slots=True)
class Sample:
    index: int
    pci: str
    generation: int | None
    max_generation: int | None
    width: int | None
    max_width: int | None
    slowdowns: tuple[str, ...] | None
    error: str | None = None
    """What the GPU printed in place of a value."""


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
    head, *blocks = _BLOCK.split(text)
    driver, attached = _version(head, "KMD", "Driver"), smi.number(smi.field(head, "Attached GPUs"))
    if driver is None or attached is None:
        raise Unreadable(f"nvidia-smi printed no report: {text.strip()[:200]!r}")
    by_address = [(pci_address(block.partition("\n")[0]), block) for block in blocks]
    lost = smi.lost_addresses(text) | {pci for pci, block in by_address if f": {smi.LOST}" in block}
    # Processes comes after everything that is read here.
    answering = [(pci, block) for pci, block in by_address if pci not in lost]
    whole = sum("\n    Processes" in block or bool(smi.ERROR.search(_last(block))) for _, block in answering)
    if not len(answering) == whole <= attached <= whole + len(lost):
        raise Unreadable(f"nvidia-smi counts {attached} GPUs but describes {whole} in full")
    corrupt = set(map(pci_address, _BAD_INFOROM.findall(text)))
    gpus = tuple(
        _gpu(position + sum(other < pci for other in lost), pci, block, corrupt_inforom=pci in corrupt)
        for position, (pci, block) in enumerate(answering)
    )
    return Report(driver, _version(head, "CUDA UMD", "CUDA"), gpus, tuple(sorted(lost)))


@known_shape("nvidia-smi --query-gpu")
def parse_samples(text: str) -> tuple[Sample, ...]:
    """The joined outputs of any number of runs, in order. Warnings, and lines for lost GPUs, are left out."""
    rows = [line.split(",") for line in text.splitlines() if _SAMPLE.fullmatch(line)]
    samples = tuple(_sample(row) for row in rows if len(row) == len(SAMPLE_FIELDS))
    if not samples:
        raise Unreadable(f"nvidia-smi printed no samples: {text.strip()[:200]!r}")
    return samples


def parse_nvlinks(text: str) -> dict[int, int | None]:
    """Active links by GPU index, or None where the GPU did not say. One without NVLink may be left out."""
    active: dict[int, int] = {}
    silent = set()
    gpu = None
    for line in filter(None, map(str.strip, text.splitlines())):
        if header := _NVLINK_GPU.fullmatch(line):
            gpu = int(header[1])
            active[gpu] = 0
            if "(UUID: " not in header[2]:
                silent.add(gpu)
        elif gpu is None or smi.NO_HANDLE in line or line.startswith(("WARNING", "MIG ")):
            continue
        elif link := _NVLINK.fullmatch(line):
            active[gpu] += bool(link[2]) or float(link[1] or 0) > 0
        elif "MIG" in line or not re.search("all links are inactive|support", line, re.IGNORECASE):
            silent.add(gpu)
    if not active:
        raise Unreadable(f"nvidia-smi nvlink lists no GPU: {text.strip()[:200]!r}")
    return {gpu: None if gpu in silent else count for gpu, count in active.items()}


@known_shape("nvidia-smi --query-compute-apps")
def parse_processes(text: str) -> tuple[Process, ...]:
    """One entry for each process on each GPU that it uses."""
    _, header, rows = text.partition("pid, process_name")
    if not header or "\n" not in rows:
        raise Unreadable(f"nvidia-smi printed no process list: {text.strip()[:200]!r}")
    processes = []
    for row in filter(None, rows.splitlines()[1:]):
        pid, *rest = row.split(", ")
        if not (row.startswith("WARNING") or smi.NO_HANDLE in row or smi.ERROR.search(pid)):
            processes.append(Process(int(pid), ", ".join(rest[:-1]), smi.number(rest[-1])))
    return tuple(processes)


def _version(head: str, *names: str) -> str | None:
    """Driver 610 has new names for both versions, and announces the end of the old ones."""
    values = (smi.answer(head, f"{name} Version") for name in names)
    return next((value.split()[0] for value in values if value), None)


def _last(block: str) -> str:
    """A GPU's part may end early, at an error."""
    return block.rstrip().rpartition("\n")[2]


def _gpu(index: int, pci: str, block: str, *, corrupt_inforom: bool) -> Gpu:
    ecc, rows = smi.section(block, "ECC Errors"), smi.section(block, "Remapped Rows")
    reasons, fabric = smi.section(block, CLOCK_REASONS), smi.section(block, "Fabric")
    ecc_mode, mig_mode = smi.section(block, ECC_MODE), smi.section(block, "MIG Mode")
    power = smi.section(block, "(?:GPU )?Power Readings")
    volatile, _, aggregate = ecc.partition("Aggregate")
    pending = {"ECC off": _turns(ecc_mode, "Disabled"), "MIG on": _turns(mig_mode, "Enabled")}
    health = nvidia_smi_health.judge(block, corrupt_inforom=corrupt_inforom)
    name = smi.field(block, "Product Name")
    if name == _NAMELESS:
        name = _NAME_BY_DEVICE_ID.get(smi.field(block, "Device Id") or "", name)
    if name is None:
        health.unread["model"] = "no name"
    if "\n    Processes" not in block:
        health.unread.update(dict.fromkeys(get_args(Concern), f"only {_last(block).split(' : ')[-1][:80]!r}"))
    return Gpu(
        index=index,
        pci=pci,
        name=name or "",
        uuid=smi.answer(block, "GPU UUID"),
        serial=smi.answer(block, "Serial Number"),
        part_number=smi.answer(block, "Board Part Number") or smi.answer(block, "GPU Part Number"),
        vbios=smi.answer(block, "VBIOS Version"),
        memory_mib=smi.number(smi.field(smi.section(block, "FB Memory Usage"), "Total")),
        ecc_enabled=_flag(smi.field(ecc_mode, "Current")),
        uncorrectable_ecc=_uncorrectable(volatile),
        sram_threshold_exceeded=_flag(smi.field(ecc, "SRAM Threshold Exceeded")),
        remap_pending=_flag(smi.field(rows, "Pending")),
        remap_failed=_flag(smi.field(rows, "Remapping Failure Occurred")),
        retirement_pending=_flag(smi.field(block, "Pending Page Blacklist")),
        slowdowns=_slowdowns([smi.field(reasons, reason) for reason in SLOWDOWNS]),
        fabric_state=smi.answer(fabric, "State"),
        fabric_status=smi.field(fabric, "Status"),  # An error here is the fabric's answer.
        clique=_clique(fabric),
        has_c2c=smi.field(block, "GPU C2C Mode") == "Enabled",
        replays=smi.number(smi.field(block, "Replays Since Reset")),
        lifetime_uncorrectable_ecc=_uncorrectable(aggregate.partition("Aggregate")[0]),
        corrected_ecc=_corrected(volatile),
        temperature_c=smi.amount(smi.field(block, "GPU Current Temp"), "C"),
        power_limit_w=smi.amount(
            smi.field(power, "Current Power Limit") or smi.field(power, "Enforced Power Limit"), "W"
        ),
        default_power_limit_w=smi.amount(smi.field(power, "Default Power Limit"), "W"),
        exclusive=smi.field(block, "Compute Mode") == "Exclusive_Process",
        pending_modes=tuple(change for change, is_pending in pending.items() if is_pending),
        health=health,
    )


def _clique(fabric: str) -> Clique | None:
    uuid, number = smi.answer(fabric, "ClusterUUID") or "", smi.answer(fabric, "CliqueId")
    return Clique(uuid.lower(), number) if number and _UUID.fullmatch(uuid) and uuid.strip("0-") else None


def _turns(mode: str, value: str) -> bool:
    return smi.field(mode, "Pending") == value != smi.field(mode, "Current")


def _uncorrectable(errors: str) -> int | None:
    counts = [smi.number(count) for count in nvidia_smi_health.uncorrectable_counts(errors)]
    return sum(filter(None, counts)) if counts and None not in counts else None


def _corrected(errors: str) -> int | None:
    """Before Ampere they are called single-bit errors, and come with a total."""
    values = re.findall(r"RAM Correctable +: (.*)", errors) or [smi.field(errors, "Total")]
    counts = [count for value in values if (count := smi.number(value)) is not None]
    return sum(counts) if counts else None


def _sample(row: list[str]) -> Sample:
    cells = [smi.present(cell) for cell in row]
    index, pci, _, _ = cells[:4]  # The state and the use are there for whoever reads the evidence.
    generation, max_generation, width, max_width = map(smi.number, cells[4:8])
    error = smi.ERROR.search(",".join(row))
    return Sample(
        index=int(index or ""),
        pci=pci_address(pci) if pci and not smi.is_refusal(pci) else "",
        generation=generation,
        max_generation=max_generation,
        width=width,
        max_width=max_width,
        slowdowns=_slowdowns(cells[8:]),
        error=error[0] if error else None,
    )


def _slowdowns(values: list[str | None]) -> tuple[str, ...] | None:
    flags = [_flag(value) for value in values]
    active = tuple(reason for reason, flag in zip(SLOWDOWNS, flags, strict=True) if flag)
    # The first reason includes the other two, so only it can show that none is active.
    return active if active or flags[0] is False else None


def _flag(value: str | None) -> bool | None:
    return _FLAGS.get(value or "")
