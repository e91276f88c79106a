"""The PCIe paths of a node's HCAs and GPUs."""

from railcheck.judge.checking import Failure, NotApplicable, NotChecked, Reading, record
from railcheck.judge.facts import Node, Port
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.evidence import hidden_by_vm, unreadable
from railcheck.judge.facts.pcie import PciDevice
from railcheck.judge.static.blame import expect_no_gpu
from railcheck.tools import sysfs

_SPEEDS_GTS = {generation: speed for speed, generation in sysfs.PCIE_GENERATIONS.items()}


def expect_declared_pcie(port: Port) -> None:
    """A card in a lesser slot trains as well as both ends can, so only the declaration shows it."""
    __tracebackhide__ = True
    if (declared := port.spec.pcie) is None:
        return
    hop = min(reversed(port.pcie.hops), key=lambda hop: hop.trained.speed_gts * hop.trained.width)
    design = f"Gen{declared.gen} x{declared.width}"
    record(Reading("slowest PCIe link", str(hop.trained), design, source="declared pcie"))
    if hop.trained.speed_gts * hop.trained.width < _SPEEDS_GTS[declared.gen] * declared.width:
        link = f"the PCIe link from {hop.upper} to {hop.lower}"
        raise Failure(f"{link} runs at {hop.trained}, below the declared {design}", cause="pcie-downtrain")


def expect_gpu_links(node: Node) -> None:
    __tracebackhide__ = True
    above, own, shared = {}, {}, None
    for gpu in node.gpus:
        *uplinks, link = gpu.pcie.hops
        for hop in (hop for hop in uplinks if hop.is_narrow or hop.is_slow):
            if port := _port_below(node, hop.lower):
                shared = NotChecked(str(hop), cause="pcie-downtrain", at=port.subject)
            else:
                above[gpu] = str(hop)
        if link.is_narrow:
            own[gpu] = (
                f"its PCIe link is x{link.trained.width}, though both ends can do x{link.possible.width}"
            )
    # An idle GPU slows its own link, and may narrow it.
    expect_no_gpu(own | above, cause="gpu-pcie-downtrain", suspected=not above)
    if shared:
        raise shared


def aer_complaint(device: PciDevice, limit: int | None, ignoring: frozenset[str] = frozenset()) -> str:
    """Empty if the device and the bridges above it are within the limit."""
    complaints = []
    for pci, errors in device.errors.items():
        if pci in ignoring:
            continue
        if errors.uncorrectable:
            complaints.append(f"{pci} has {errors.uncorrectable} uncorrectable PCIe errors")
        elif limit is not None and errors.correctable > limit:
            complaints.append(
                f"{pci} has {errors.correctable} corrected PCIe errors, above the limit of {limit}"
            )
    return "; ".join(complaints)


def expect_no_gpu_aer_errors(node: Node, limit: int | None) -> None:
    __tracebackhide__ = True
    # A bridge that an HCA shares is judged with that HCA.
    judged = frozenset(pci for port in node.ports for pci in _path(port))
    complaints = {gpu: aer_complaint(gpu.pcie, limit, judged) for gpu in node.gpus}
    expect_no_gpu({gpu: text for gpu, text in complaints.items() if text}, cause="pcie-errors")


def redirecting_bridges(node: Node) -> list[str]:
    """Of those between a GPU and a rail's HCA under one switch. Other traffic goes through the CPU anyway."""
    if node.is_virtual:
        raise hidden_by_vm("the real ACS and ATS settings")
    gpus, hcas = [gpu.pcie for gpu in node.gpus], [port.pcie for port in node.rails if port.pci]
    bridges = sorted({pci for hca in hcas for gpu in gpus for pci in hca.bridges_to(gpu)})
    if not bridges:
        for port in node.rails:
            port.require_present()
        raise NotApplicable("no GPU shares a PCIe switch with a rail's HCA")
    settings = {pci: node.lspci(pci).acs_redirects for pci in bridges}
    if None in settings.values() and not any(settings.values()):
        raise unreadable("lspci does not show the bridges' ACS settings")
    return [pci for pci, redirects in settings.items() if redirects]


def translated_devices(node: Node) -> list[str]:
    if node.is_virtual:
        raise hidden_by_vm("the host's IOMMU mode")
    devices = [gpu.pcie for gpu in node.gpus] + [port.pcie for port in node.rails if port.pci]
    return [device.address for device in devices if device.iommu_translates]


def _path(port: Port) -> list[str]:
    return if_known(lambda: port.pcie_path) or []


def _port_below(node: Node, bridge: str) -> Port | None:
    return next((port for port in node.ports if bridge in _path(port)), None)
