"""/sys/devices: the PCI tree, with the RDMA devices and interfaces under their functions."""

from collections import defaultdict
from functools import partial

from railcheck.simulator.files.net import interface_folder
from railcheck.simulator.files.rdma import device_folder
from railcheck.simulator.files.tree import Folder, Symlink
from railcheck.simulator.model import server_forms
from railcheck.simulator.model.identity import pci_identity
from railcheck.simulator.model.interfaces import Interface
from railcheck.simulator.model.node import Node
from railcheck.simulator.model.pcie import GIGATRANSFERS, PciDevice


class Devices:
    def __init__(self, node: Node, interfaces: list[Interface], time: float) -> None:
        self._node, self._interfaces, self._hcas = node, interfaces, node.hcas
        self._idle_links = {gpu.pci.link for gpu in node.fitted_gpus if not gpu.working(time)}
        self._aer = server_forms.aer(node)
        self._groups = {device: number for number, device in enumerate(node.tree.devices)}
        self._children: defaultdict[PciDevice | None, list[PciDevice]] = defaultdict(list)
        for device in node.tree.devices:
            self._children[device.parent].append(device)

    def folder(self) -> Folder:
        buses: Folder = {f"pci{root.bdf[:7]}": self._entries([root]) for root in self._children[None]}
        return {**buses, "virtual": {"net": self._net(None)}}

    def _entries(self, devices: list[PciDevice]) -> Folder:
        return {device.bdf: partial(self._device, device) for device in devices}

    def _net(self, device: PciDevice | None) -> Folder:
        return {
            interface.name: partial(interface_folder, interface, self._interfaces)
            for interface in self._interfaces
            if interface.pci is device
        }

    def _device(self, device: PciDevice) -> Folder:
        identity = pci_identity(self._node, device)
        folder: Folder = {
            "vendor": f"{identity.vendor:#06x}",
            "device": f"{identity.device:#06x}",
            "class": f"{identity.pci_class:#06x}00",
            "modalias": f"pci:v{identity.vendor:08X}d{identity.device:08X}sv00000000sd00000000"
            f"bc{identity.pci_class >> 8:02X}sc{identity.pci_class & 0xFF:02X}i00",
            "numa_node": "-1" if self._node.virtual else str(device.numa),
            "local_cpulist": "0-111" if self._node.virtual else device.cpu_list,
            "iommu_group": Symlink(f"/sys/kernel/iommu_groups/{self._groups[device]}"),
            **self._link(device),
            **self._entries(self._children[device]),
        }
        if device.kind == "hca":
            hcas = [hca for hca in self._hcas if hca.pci is device]
            folder["vpd"] = None
            folder["infiniband"] = {hca.name: partial(device_folder, hca) for hca in hcas}
            folder["net"] = self._net(device)
        return folder

    def _link(self, device: PciDevice) -> Folder:
        if self._node.virtual:
            return {
                **dict.fromkeys(("current_link_speed", "max_link_speed"), "Unknown"),
                **dict.fromkeys(("current_link_width", "max_link_width"), "0"),
            }
        link = device.link
        return {
            "current_link_speed": f"{GIGATRANSFERS[1 if link in self._idle_links else link.gen]} GT/s PCIe",
            "max_link_speed": f"{GIGATRANSFERS[link.max_gen]} GT/s PCIe",
            "current_link_width": str(link.width),
            "max_link_width": str(link.max_width),
            **self._errors(device),
        }

    def _errors(self, device: PciDevice) -> Folder:
        """The kernel keeps these for any device with the capability, whether or not they can rise."""
        if self._aer == "absent":
            return {}
        corrected, fatal = device.correctable_errors * (self._aer == "counted"), device.fatal_errors
        return {
            "aer_dev_correctable": f"RxErr 0\nBadTLP {corrected}\nBadDLLP 0\nTOTAL_ERR_COR {corrected}",
            "aer_dev_nonfatal": "Undefined 0\nDLP 0\nTOTAL_ERR_NONFATAL 0",
            "aer_dev_fatal": f"Undefined 0\nDLP {fatal}\nTOTAL_ERR_FATAL {fatal}",
        }
