"""The kinds of GPU and HCA that can be modelled, and which of them an inventory describes."""

from dataclasses import dataclass, replace

from railcheck.inventory.schema import Expect


@dataclass(frozen=True, slots=True)
class GpuKind:
    name: str
    device_id: int
    memory_mib: int
    pcie_gen: int
    nvlinks: int
    link_gbs: float
    """What `nvidia-smi nvlink` prints for one link."""
    nvlink_gbs: float
    ring_busbw: float
    nvls_busbw: float | None
    """None before Hopper."""
    watts: int
    hbm_gbs: float
    bf16_tflops: float
    """Sustained, with cuBLAS."""
    pci_switches: int = 0
    """NVSwitches that show as PCI devices."""
    domain_busbw: float = 0
    """Across 72 GPUs. Such a GPU reaches its Grace CPU over NVLink-C2C."""
    has_data_direct: bool = False

    @property
    def registers_with_fabric(self) -> bool:
        """Only Hopper and later report a fabric state."""
        return self.nvls_busbw is not None


_A100 = GpuKind(
    "NVIDIA A100-SXM4-80GB", 0x20B2, 81920, 4, 12, 25, 300, 235, None, 400, 1770, 262, pci_switches=6
)
_H100 = GpuKind(
    "NVIDIA H100 80GB HBM3", 0x2330, 81559, 5, 18, 26.562, 450, 370, 480, 700, 2985, 688, pci_switches=4
)
_H200 = GpuKind("NVIDIA H200", 0x2335, 143771, 5, 18, 26.562, 450, 370, 480, 700, 4250, 680, pci_switches=4)
B200 = GpuKind("NVIDIA B200", 0x2901, 183359, 5, 18, 53.125, 900, 680, 700, 1000, 6500, 1420)
B300 = GpuKind("NVIDIA B300 SXM6 AC", 0x3182, 275040, 6, 18, 53.125, 900, 700, 835, 1100, 6500, 1420)
_GB200 = GpuKind("NVIDIA GB200", 0x2941, 189471, 5, 18, 50, 900, 680, 685, 1200, 6600, 1560, domain_busbw=835)
_GB300 = replace(
    _GB200,
    name="NVIDIA GB300",
    device_id=0x31C2,
    memory_mib=284208,
    pcie_gen=6,
    watts=1400,
    domain_busbw=932,
    has_data_direct=True,
)
_PCIE = GpuKind("NVIDIA L40S", 0x26B9, 46068, 4, 0, 25, 0, 20, None, 350, 660, 210)
_BY_MARK = {
    "A100": _A100,
    "H100": _H100,
    "H200": _H200,
    "GB200": _GB200,
    "GB300": _GB300,
    "B200": B200,
    "B300": B300,
}

PCIE_BUSBW = 20.0
"""GB/s between GPUs that no NVSwitch joins."""


def gpu_kind(expect: Expect) -> GpuKind:
    for mark, kind in _BY_MARK.items():
        if mark in (expect.gpu_model or "").upper():
            return kind
    if not expect.nvswitch:
        return _PCIE
    return next(
        (
            kind
            for kind in _BY_MARK.values()
            if kind.nvlink_gbs == expect.nvlink_gbs and not kind.domain_busbw
        ),
        _H100,
    )


def gpu_name(expect: Expect) -> str:
    """The full name where the inventory gives a part of it, and otherwise the inventory's own words."""
    full, wanted = gpu_kind(expect).name, (expect.gpu_model or "").strip("*")
    if wanted in full:
        return full
    return wanted if wanted.startswith(("NVIDIA", "Tesla")) else f"NVIDIA {wanted}"


@dataclass(frozen=True, slots=True)
class CardKind:
    name: str
    chip: str
    device_id: int
    part_number: str
    board_id: str
    firmware: str
    pcie_gen: int


_CONNECTX6 = CardKind("ConnectX-6", "MT28908", 4123, "MCX653105A-HDAT", "MT_0000000223", "20.43.1014", 4)
_CONNECTX7 = CardKind("ConnectX-7", "MT2910", 4129, "MCX75310AAS-NEAT", "MT_0000000838", "28.43.1014", 5)
_CONNECTX8 = CardKind("ConnectX-8", "CX8", 4131, "900-9X81E-00EX-ST0", "MT_0000001167", "40.46.1006", 6)


def card_kind(rate_gbps: float) -> CardKind:
    if rate_gbps <= 200:
        return _CONNECTX6
    return _CONNECTX7 if rate_gbps <= 400 else _CONNECTX8


_LANE_NAMES = {2.5: "SDR", 5: "DDR", 10: "QDR", 14: "FDR", 25: "EDR", 50: "HDR", 100: "NDR", 200: "XDR"}


def lanes(rate_gbps: float) -> tuple[int, str]:
    """A port's lane count and the InfiniBand name of their speed, which Ethernet ports borrow."""
    for count in (4, 2, 1, 8):
        if name := _LANE_NAMES.get(rate_gbps / count):
            return count, name
    return 4, "EDR"
