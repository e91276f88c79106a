"""Faults of PCIe and the platform."""

from railcheck.simulator.causes.fault import Cause, Fault
from railcheck.simulator.model.impairment import Impairment
from railcheck.simulator.model.pcie import GIGATRANSFERS, PciDevice


def _downtrain(fault: Fault, endpoint: PciDevice) -> None:
    device = endpoint.switch if fault.choice("hop", "card", "bridge") == "bridge" else endpoint
    link = device.link
    link.gen = fault.whole("gen", link.gen, 1, link.max_gen)
    if "width" in fault.values or "gen" not in fault.values:
        link.width = int(fault.choice("width", "4", "1", "2", "8", "16"))
    if link.gbps >= link.max_gbps or link.width > link.max_width:
        fault.refuse(f"give a width or gen below the link's own Gen{link.max_gen} x{link.max_width}")
    fault.node.kernel_log.append(
        (
            fault.node.booted + 4,
            f"pci {endpoint.bdf}: {link.gbps:.3f} Gb/s available PCIe bandwidth, limited by "
            f"{GIGATRANSFERS[link.gen]} GT/s PCIe x{link.width} link at {device.chain[-2].bdf} (capable of "
            f"{link.max_gbps:.3f} Gb/s with {GIGATRANSFERS[link.max_gen]} GT/s PCIe x{link.max_width} link)",
        )
    )


def _errors(fault: Fault) -> None:
    device = fault.gpu.pci if fault.names_gpu else fault.port.hca.pci
    kind = fault.choice("kind", "correctable", "fatal", "under-load")
    if kind == "fatal":
        device.fatal_errors += fault.whole("count", 1, 1, 10**9)
    elif kind == "correctable":
        count = fault.whole("count", 48211, 1, 10**9)
        device.correctable_errors += count
        if fault.names_gpu:
            fault.gpu.replays += count
    elif fault.names_gpu:
        fault.gpu.replays_under_load += fault.whole("count", 1700, 1, 10**9)
    else:
        fault.port.impairments.append(Impairment(fault.text, factor=1, counters=("pcie_crc",)))


def _acs(fault: Fault) -> None:
    fault.require(fault.node.fitted_gpus, "a GPU")
    dma = fault.node.fitted_gpus[(*fault.port.gpus, 0)[0]].dma_function
    bridge = (dma or fault.port.hca.pci).parent
    assert bridge is not None
    bridge.acs, bridge.acs_bit_off = True, ""


def _iommu(fault: Fault) -> None:
    fault.node.iommu_passthrough = False


def _affinity(fault: Fault) -> None:
    """Moves the card to a switch of its own on the other CPU. It keeps its address, to stay one fault."""
    fault.require(fault.node.fitted_gpus, "a GPU")
    card, tree = fault.port.hca.card, fault.node.tree
    old = card.functions[0]
    (new,) = tree.add_switch([("hca", old.link)], numa=1 - old.numa)
    tree.unplug([new, *old.chain[-2:-1]])
    for function in card.functions:
        function.parent, function.numa = new.parent, new.numa


_LINK_KEYS = ("width", "gen", "hop")

CAUSES = {
    "pcie-downtrain": Cause(
        "port",
        "The HCA's link trained at x4, or as given; with `hop=bridge`, the link above its switch",
        lambda fault: _downtrain(fault, fault.port.hca.pci),
        _LINK_KEYS,
    ),
    "gpu-pcie-downtrain": Cause(
        "gpu", "The same for a GPU", lambda fault: _downtrain(fault, fault.gpu.pci), _LINK_KEYS
    ),
    "pcie-errors": Cause(
        "port or gpu",
        "PCIe errors; `kind` is `correctable`, `fatal` or `under-load`",
        _errors,
        ("kind", "count"),
    ),
    "acs-enabled": Cause("port", "ACS redirects at the bridge above the HCA, which slows GPUDirect", _acs),
    "iommu-translating": Cause("node", "The IOMMU is not in passthrough mode, which slows GPUDirect", _iommu),
    "gpu-nic-affinity-wrong": Cause("port", "The card hangs on the other CPU, far from its GPU", _affinity),
}
