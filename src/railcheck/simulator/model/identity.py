"""What a PCI device says that it is."""

from typing import NamedTuple

from railcheck.simulator.model.node import Node
from railcheck.simulator.model.pcie import PciDevice


class PciIdentity(NamedTuple):
    vendor: int
    device: int
    pci_class: int
    description: str
    driver: str


_SWITCH = PciIdentity(0x1000, 0xC030, 0x0604, "PCI bridge: Broadcom / LSI PEX890xx PCIe Switch", "pcieport")
_FIXED = {
    "root": PciIdentity(0x8086, 0x352A, 0x0604, "PCI bridge: Intel Corporation Device 352a", "pcieport"),
    "upstream": _SWITCH,
    "downstream": _SWITCH,
    "dma": PciIdentity(
        0x15B3, 0x2100, 0x0801, "DMA controller: Mellanox Technologies Device 2100", "mlx5_ib"
    ),
    "nvswitch": PciIdentity(0x10DE, 0x22A3, 0x0680, "Bridge: NVIDIA Corporation NVSwitch", "nvidia-nvswitch"),
}


def pci_identity(node: Node, device: PciDevice) -> PciIdentity:
    if device.kind == "gpu" and node.has_amd_gpus:
        return PciIdentity(0x1002, 0x74A1, 0x1200, "Processing accelerators: AMD Instinct MI300X", "amdgpu")
    if device.kind == "gpu":
        gpu = next(gpu for gpu in node.fitted_gpus if gpu.pci is device)
        description = f"3D controller: NVIDIA Corporation [{gpu.name.removeprefix('NVIDIA ')}]"
        return PciIdentity(0x10DE, gpu.kind.device_id, 0x0302, description, "nvidia")
    if device.kind == "hca":
        card = node.card_of(device)
        pci_class, role = (
            (0x0200, "Ethernet") if card.ports[0].link_layer == "ethernet" else (0x0207, "Infiniband")
        )
        description = f"{role} controller: Mellanox Technologies {card.kind.chip} Family [{card.kind.name}]"
        return PciIdentity(0x15B3, card.kind.device_id, pci_class, description, "mlx5_core")
    return _FIXED[device.kind]
