"""The card that a declared port is on: what it is, and where it sits on the PCI bus."""

from railcheck.inventory.model import PortSpec
from railcheck.judge.checking import NotApplicable, NotChecked
from railcheck.judge.facts import keys
from railcheck.judge.facts.caching import fact, if_known
from railcheck.judge.facts.evidence import unreadable
from railcheck.judge.facts.host import Host, rdma_modules
from railcheck.judge.facts.pcie import PciDevice
from railcheck.judge.subject import Subject
from railcheck.tools import mlxconfig, sysfs

_MELLANOX = "0x15b3"
_MODELS = {
    "MT4115": "ConnectX-4",
    "MT4117": "ConnectX-4 Lx",
    "MT4119": "ConnectX-5",
    "MT4121": "ConnectX-5 Ex",
    "MT4123": "ConnectX-6",
    "MT4125": "ConnectX-6 Dx",
    "MT4127": "ConnectX-6 Lx",
    "MT4129": "ConnectX-7",
    "MT4131": "ConnectX-8",
    "MT41686": "BlueField-2",
    "MT41692": "BlueField-3",
}


class PortCard:
    def __init__(self, node: Host, spec: PortSpec) -> None:
        self.node = node
        self.spec = spec
        self.label = spec.label
        self.subject = Subject(node.name, spec.label)
        self._evidence = node.evidence
        self._device = f"{keys.RDMA_DEVICES}/{spec.hca}"
        self._port = f"{self._device}/ports/{spec.number}"

    @fact
    def exists(self) -> bool:
        if self._evidence.optional_file(f"{self._port}/state") is not None:
            return True
        loaded = if_known(lambda: self.node.modules)
        if loaded is not None and (
            absent := [name for name in rdma_modules(self.spec) if name not in loaded]
        ):
            raise NotChecked(f"the kernel module {absent[0]} is not loaded", cause="module-missing")
        for hca in self._evidence.links_in(keys.RDMA_DEVICES):
            self._evidence.link(f"{keys.RDMA_DEVICES}/{hca}")
        return False

    def require_present(self) -> None:
        if not self.exists:
            raise NotChecked("the HCA is missing", cause="hca-missing", at=self.subject)

    @fact
    def is_software(self) -> bool:
        """Soft-RoCE, which has no PCI device, firmware or cable of its own."""
        self.require_present()
        return f"{self._device}/parent" in self._evidence.record.files

    @fact
    def pcie(self) -> PciDevice:
        if self.is_software:
            raise NotApplicable("Soft-RoCE has no PCI device")
        if path := self.node.pcie_path_of(self.spec.hca):
            return PciDevice(self.node, path)
        raise unreadable(f"{self._device}/device leads to no PCI device")

    @property
    def pci(self) -> str | None:
        """None for Soft-RoCE, and for a missing HCA."""
        return if_known(lambda: self.pcie.address)

    @property
    def pcie_path(self) -> list[str]:
        """Addresses from the root port down to the device."""
        return [] if self.is_software else self.pcie.path

    @property
    def narrow_hops(self) -> list[str]:
        """The PCIe links that trained below what both their ends can do."""
        return [] if self.is_software else [str(hop) for hop in self.pcie.hops if hop.is_degraded]

    @property
    def local_cpus(self) -> str:
        return self._optional("device/local_cpulist") or ""

    @property
    def is_mellanox(self) -> bool:
        return not self.is_software and self._optional("device/vendor") in (_MELLANOX, None)

    def require_mellanox(self, declared: str = "") -> None:
        """`declared` is the key of the inventory, if any, that only NVIDIA's tools can check."""
        if self.is_software:
            raise NotApplicable("Soft-RoCE has no firmware or cable of its own")
        if self.is_mellanox:
            return
        reason = "only NVIDIA's HCAs answer the Mellanox tools"
        if declared:
            raise unreadable(f"the inventory declares `{declared}`, but {reason}")
        raise NotApplicable(reason)

    @property
    def card(self) -> str:
        """The PCI address without its function, which the ports of one card share."""
        return self.pcie.card

    @property
    def number_on_card(self) -> int:
        """Most dual-port cards give each port a function of its own."""
        return int(self.pcie.address[-1]) + self.spec.number

    @fact
    def link_type(self) -> mlxconfig.LinkType:
        """The firmware's setting."""
        self.require_mellanox()
        return self.link_type_at(self.number_on_card)

    def link_type_at(self, number: int) -> mlxconfig.LinkType:
        """Of any port of the same card."""
        ports = self._evidence.parse(keys.mlxconfig(self.card), mlxconfig.parse, any_exit=True)
        if not ports:
            raise NotApplicable("the card has one link mode only")
        if number not in ports:
            raise unreadable(f"the firmware's settings have no LINK_TYPE_P{number}")
        return ports[number]

    @property
    def model(self) -> str | None:
        hca_type = self._optional("hca_type")
        return _MODELS.get(hca_type or "", hca_type)

    @property
    def board_id(self) -> str | None:
        return self._optional("board_id")

    @property
    def firmware(self) -> str | None:
        return self._optional("fw_ver") if if_known(lambda: not self.is_software) else None

    @property
    def guid(self) -> str | None:
        guid = if_known(lambda: self._evidence.parse_file(f"{self._device}/node_guid", sysfs.parse_guid))
        return guid and f"0x{guid}"

    @property
    def part_number(self) -> str | None:
        return details.part_number if (details := if_known(lambda: self.pcie.details)) else None

    @property
    def serial(self) -> str | None:
        return details.serial if (details := if_known(lambda: self.pcie.details)) else None

    @property
    def slot(self) -> str | None:
        return if_known(lambda: self.pcie.slot)

    def _optional(self, name: str) -> str | None:
        if self.node.lost:
            return None
        return (self._evidence.optional_file(f"{self._device}/{name}") or "").strip() or None
