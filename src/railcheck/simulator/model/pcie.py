"""A node's PCIe tree."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

GIGATRANSFERS = {1: 2.5, 2: 5.0, 3: 8.0, 4: 16.0, 5: 32.0, 6: 64.0}
_LANE_GBPS = {1: 2.0, 2: 4.0, 3: 7.877, 4: 15.754, 5: 31.508, 6: 63.015}
PAYLOAD_SHARE = 0.85
"""Of the raw rate, after packet headers."""

Kind = Literal["root", "upstream", "downstream", "hca", "gpu", "nvswitch", "dma"]
Aer = Literal["counted", "masked", "unreported", "absent"]
"""What becomes of a corrected error: the BIOS may mask it, or the root port keep it from the kernel."""


@dataclass(eq=False, slots=True)
class PcieLink:
    """Shared by the devices at its two ends, and by all functions of a card."""

    max_gen: int
    max_width: int
    gen: int = field(init=False)
    width: int = field(init=False)

    def __post_init__(self) -> None:
        self.gen, self.width = self.max_gen, self.max_width

    @property
    def gbps(self) -> float:
        return _LANE_GBPS[self.gen] * self.width

    @property
    def max_gbps(self) -> float:
        return _LANE_GBPS[self.max_gen] * self.max_width


@dataclass(eq=False, slots=True)
class PciDevice:
    bdf: str
    kind: Kind
    parent: PciDevice | None
    link: PcieLink
    numa: int
    acs: bool = False
    acs_bit_off: str = ""
    """With `acs`: one of its four bits that is left off."""
    correctable_errors: int = 0
    fatal_errors: int = 0

    @property
    def chain(self) -> list[PciDevice]:
        """From the root port down to this device."""
        return [*self.parent.chain, self] if self.parent else [self]

    @property
    def switch(self) -> PciDevice:
        """The upstream port of the switch that this endpoint hangs on."""
        assert self.parent is not None
        assert self.parent.parent is not None
        return self.parent.parent

    @property
    def sysfs_path(self) -> str:
        above = self.parent.sysfs_path if self.parent else f"/sys/devices/pci{self.bdf[:7]}"
        return f"{above}/{self.bdf}"

    @property
    def cpus(self) -> range:
        return range(56 * self.numa, 56 * (self.numa + 1))

    @property
    def cpu_list(self) -> str:
        return f"{self.cpus[0]}-{self.cpus[-1]}"


def distance(one: PciDevice, other: PciDevice) -> str:
    """Between two endpoints, in the words of `nvidia-smi topo`."""
    if one.switch is other.switch:
        return "PIX"
    return "NODE" if one.numa == other.numa else "SYS"


class PciTree:
    """One switch under each root port, and one bus for each endpoint."""

    _FIRST_BUS = 0x0A
    _BUSES_PER_SWITCH = 0x14

    def __init__(self) -> None:
        self.devices: list[PciDevice] = []
        self.aer: Aer | None = None
        """None leaves it to the server's form."""
        self._domain, self._bus = 0, self._FIRST_BUS

    def begin_domain(self, number: int) -> None:
        self._domain, self._bus = number, 0

    def add_switch(
        self, endpoints: list[tuple[Kind, PcieLink]], numa: int, uplink: PcieLink | None = None
    ) -> list[PciDevice]:
        """Returns function 0 of each endpoint."""
        buses = max(self._BUSES_PER_SWITCH, len(endpoints) + 3)
        if self._bus + buses > 0x100:
            self._domain, self._bus = self._domain + 1, self._FIRST_BUS
        uplink = uplink or PcieLink(
            max(link.max_gen for _, link in endpoints), max(16, *(link.max_width for _, link in endpoints))
        )
        root = self._add(0, 1, "root", None, uplink, numa)
        upstream = self._add(1, 0, "upstream", root, uplink, numa)
        added = []
        for slot, (kind, link) in enumerate(endpoints):
            downstream = self._add(2, slot, "downstream", upstream, link, numa)
            added.append(self._add(3 + slot, 0, kind, downstream, link, numa))
        self._bus += buses
        return added

    def add_function(self, first: PciDevice, number: int) -> PciDevice:
        device = PciDevice(f"{first.bdf[:-1]}{number}", first.kind, first.parent, first.link, first.numa)
        self.devices.append(device)
        return device

    def unplug(self, devices: list[PciDevice]) -> None:
        self.devices = [device for device in self.devices if device not in devices]

    def _add(
        self, bus: int, slot: int, kind: Kind, parent: PciDevice | None, link: PcieLink, numa: int
    ) -> PciDevice:
        bdf = f"{self._domain:04x}:{self._bus + bus:02x}:{slot:02x}.0"
        self.devices.append(PciDevice(bdf, kind, parent, link, numa))
        return self.devices[-1]
