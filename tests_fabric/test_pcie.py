"""The PCIe paths from each HCA and GPU to the CPU, and between the two."""

import pytest

from railcheck import (
    Failure,
    Fleet,
    Node,
    NotApplicable,
    Port,
    expect_no_gpu,
    expect_that,
    expect_usual,
    hidden_by_vm,
    record_value,
    unless_explained_by,
)


@pytest.mark.other_hcas
def test_pcie_link(port: Port) -> None:
    """Every link from the HCA up to the root is as wide and fast as both its ends can be, and as declared."""
    for hop in (hop for function in port.functions for hop in function.readable_hops):
        expect_that(not hop.is_degraded, str(hop), cause="pcie-downtrain")
    # A card in a lesser slot trains as well as both ends can, so only the declaration shows it.
    if declared := port.spec.pcie:
        hop, design = port.pcie.slowest_hop, f"Gen{declared.gen} x{declared.width}"
        record_value("slowest PCIe link", str(hop.trained), design, source="declared pcie")
        complaint = f"{hop.name} runs at {hop.trained}, below the declared {design}"
        expect_that(not hop.trained.carries_less_than(declared), complaint, cause="pcie-downtrain")
    for function in port.functions:
        function.require_all_hops()


@pytest.mark.other_hcas
def test_pcie_errors(port: Port) -> None:
    """The HCA and the bridges above it have logged no uncorrectable PCIe error, and few corrected ones."""
    excess = port.excess_pcie_errors(port.node.limits.pcie_correctable_errors)
    expect_that(not excess, excess, cause="pcie-errors")


@pytest.mark.only("gpus")
def test_gpu_pcie_link(node: Node) -> None:
    """Every link from a GPU up to the root is at its best. An idle GPU's own speed is judged under load."""
    if node.is_grace:
        raise NotApplicable("the GPUs reach the CPU over NVLink-C2C")
    links = node.degraded_gpu_links
    complaints = {
        gpu: f"its PCIe link is x{hop.trained.width}, though both ends can do x{hop.possible.width}"
        for gpu, hop in links.items()
        if hop.lower == gpu.pci
    }
    above = {gpu: str(hop) for gpu, hop in links.items() if gpu not in complaints}
    # An idle GPU may narrow its own link.
    expect_no_gpu(complaints | above, cause="gpu-pcie-downtrain", suspected=not above)
    node.nvidia.require_gpus()


@pytest.mark.only("gpus")
def test_gpu_pcie_errors(node: Node) -> None:
    """The GPUs and the bridges above them have logged no uncorrectable PCIe error, and few corrected ones."""
    expect_no_gpu(node.excess_gpu_pcie_errors(node.limits.pcie_correctable_errors), cause="pcie-errors")
    node.nvidia.require_gpus()


@pytest.mark.only("gpudirect", "rails")
def test_acs(node: Node) -> None:
    """No bridge between a GPU and an HCA diverts their traffic to the CPU, and Data Direct has its bits."""
    if (faults := node.data_direct_faults) is not None:
        expect_that(not faults, f"for Data Direct, {'; '.join(faults)}", cause="data-direct-acs")
        return
    bridges = node.redirecting_bridges
    ports = [port for port in node.rails if node.redirecting_bridges_of(port)] if bridges else []
    at = ports[0].subject if len(ports) == 1 else None
    complaint = f"ACS redirects GPU-to-HCA traffic on {', '.join(bridges)}"
    expect_that(not bridges, complaint, cause="acs-enabled", at=at)


@pytest.mark.only("gpus")
def test_iommu(node: Node) -> None:
    """The IOMMU is off, or passes the GPUs' and HCAs' DMA through."""
    if node.is_grace:
        raise NotApplicable("Grace is meant to run with its IOMMU translating")
    count = len(node.translated_devices)
    expect_that(not count, f"the IOMMU translates DMA for {count} GPUs and HCAs", cause="iommu-translating")


@pytest.mark.only("gpu-distance")
def test_gpu_distance(port: Port, fleet: Fleet) -> None:
    """The HCA is as near its rail's GPU as the profile says."""
    distance, limit = port.gpu_distance, port.node.expect.gpu_hca_distance or "SYS"
    record_value(f"distance to GPU {distance.gpu}", distance.path, limit, source="expect.gpu_hca_distance")
    if distance.exceeds(limit):
        if port.node.is_virtual:
            raise hidden_by_vm("the PCIe switches between GPU and HCA")
        with unless_explained_by(fleet.placement.misnaming, port):
            message = f"the path to GPU {distance.gpu} is {distance.path}, expected {limit} or nearer"
            raise Failure(message, cause="gpu-nic-affinity-wrong", at=port.subject)


@pytest.mark.only("rails")
def test_hca_names(node: Node, fleet: Fleet) -> None:
    """Each HCA name stands for the same PCI position as on the other nodes of this model."""
    cards = physical_ports(node)
    for fault in filter(None, map(fleet.placement.misnaming, cards)):
        raise fault
    for port in cards:
        what, usual = f"the PCI address of {port.label}", fleet.placement.addresses_like(port)
        with unless_explained_by(test_gpu_distance, port, fleet):
            expect_usual(what, port.pcie.address, usual, cause="hca-names-differ", at=port.subject)


def physical_ports(node: Node) -> list[Port]:
    """Not checked while a card is missing, since the names of the later ones then move up."""
    present = [port for port in node.ports if port.exists]
    if present and all(port.is_software for port in present):
        raise NotApplicable("Soft-RoCE has no PCI device")
    if node.is_virtual:
        raise hidden_by_vm("the cards' real PCI addresses")
    for port in node.ports:
        port.require_present()
    return [port for port in present if not port.is_software]
