"""The PCIe paths from each HCA and GPU to the CPU, and between the two."""

import pytest

from railcheck import Fleet, Limits, Node, Port, expect_that
from railcheck.judge.static import pcie, pcie_errors, placement


@pytest.mark.other_hcas
def test_pcie_link(port: Port) -> None:
    """Every link from the HCA up to the root is as wide and fast as both its ends can be, and as declared."""
    pcie.expect_full_links(port)


@pytest.mark.other_hcas
def test_pcie_errors(port: Port, limits: Limits) -> None:
    """The HCA and the bridges above it have logged no uncorrectable PCIe error, and few corrected ones."""
    pcie_errors.expect_few_errors(port, limits.pcie_correctable_errors)


@pytest.mark.only("gpus")
def test_gpu_pcie_link(node: Node) -> None:
    """Every link from a GPU up to the root is at its best. An idle GPU's own speed is judged under load."""
    pcie.expect_gpu_links(node)


@pytest.mark.only("gpus")
def test_gpu_pcie_errors(node: Node, limits: Limits) -> None:
    """The GPUs and the bridges above them have logged no uncorrectable PCIe error, and few corrected ones."""
    pcie_errors.expect_few_gpu_errors(node, limits.pcie_correctable_errors)


@pytest.mark.only("gpudirect", "rails")
def test_acs(node: Node) -> None:
    """No bridge between a GPU and an HCA sends their traffic up to the CPU."""
    bridges = pcie.redirecting_bridges(node)
    expect_that(not bridges, f"ACS redirects GPU-to-HCA traffic on {', '.join(bridges)}", cause="acs-enabled")


@pytest.mark.only("gpus")
def test_iommu(node: Node) -> None:
    """The IOMMU is off, or passes the GPUs' and HCAs' DMA through."""
    count = len(pcie.translated_devices(node))
    expect_that(not count, f"the IOMMU translates DMA for {count} GPUs and HCAs", cause="iommu-translating")


@pytest.mark.only("gpu-distance")
def test_gpu_distance(port: Port, fleet: Fleet) -> None:
    """The HCA is as near its rail's GPU as the profile says."""
    placement.expect_near_its_gpus(port, fleet)


@pytest.mark.only("rails")
def test_hca_names(node: Node, fleet: Fleet) -> None:
    """Each HCA name stands for the same PCI position as on the other nodes of this model."""
    placement.expect_usual_positions(node, fleet)
