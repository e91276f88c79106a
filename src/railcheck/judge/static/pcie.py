"""The PCIe paths of a node's HCAs and GPUs."""

from functools import partial

from railcheck.judge.checking import Failure, NotApplicable, NotChecked, Reading, expect_that, record
from railcheck.judge.facts import Gpu, Node, Port
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.evidence import hidden_by_vm, unreadable
from railcheck.judge.facts.pcie import PciDevice
from railcheck.judge.static.blame import expect_no_gpu
from railcheck.judge.static.each import expect_each
from railcheck.tools import sysfs

_SPEEDS_GTS = {generation: speed for speed, generation in sysfs.PCIE_GENERATIONS.items()}


def expect_full_links(port: Port) -> None:
    __tracebackhide__ = True

    def expect_full(device: PciDevice, ends: tuple[str, str]) -> None:
        __tracebackhide__ = True
        hop = device.hop(*ends)
        expect_that(not (hop.is_narrow or hop.is_slow), str(hop), cause="pcie-downtrain")

    links = [partial(expect_full, device, ends) for device in port.functions for ends in device.links]
    expect_each([*links, partial(_expect_declared, port)])


def _expect_declared(port: Port) -> None:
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
    above: dict[Gpu, str] = {}
    own: dict[Gpu, str] = {}

    def look_at(gpu: Gpu, ends: tuple[str, str]) -> None:
        hop = gpu.pcie.hop(*ends)
        if hop.lower == gpu.pci:
            if hop.is_narrow:
                own[gpu] = (
                    f"its PCIe link is x{hop.trained.width}, though both ends can do x{hop.possible.width}"
                )
        elif hop.is_narrow or hop.is_slow:
            if port := _port_below(node, hop.lower):
                raise NotChecked(str(hop), cause="pcie-downtrain", at=port.subject)
            above[gpu] = str(hop)

    def look_above(gpu: Gpu) -> None:
        expect_each(partial(look_at, gpu, ends) for ends in gpu.pcie.links)

    def blame() -> None:
        __tracebackhide__ = True
        # An idle GPU slows its own link, and may narrow it.
        expect_no_gpu(own | above, cause="gpu-pcie-downtrain", suspected=not above)

    expect_each(
        [*(partial(look_above, gpu) for gpu in node.nvidia.answering), blame, node.nvidia.require_gpus]
    )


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
    redirecting = [pci for pci in bridges if if_known(partial(_redirects, node, pci))]
    # Read again, to cite them or to say why one could not be read.
    return [pci for pci in redirecting or bridges if _redirects(node, pci)]


def _redirects(node: Node, bridge: str) -> bool:
    if (redirects := node.lspci(bridge).acs_redirects) is None:
        raise unreadable("lspci does not show the bridges' ACS settings")
    return redirects


def translated_devices(node: Node) -> list[str]:
    if node.is_virtual:
        raise hidden_by_vm("the host's IOMMU mode")
    devices = [gpu.pcie for gpu in node.gpus] + [port.pcie for port in node.rails if port.pci]
    return [device.address for device in devices if device.iommu_translates]


def _path(port: Port) -> list[str]:
    return if_known(lambda: port.pcie_path) or []


def _port_below(node: Node, bridge: str) -> Port | None:
    return next((port for port in node.ports if bridge in _path(port)), None)
