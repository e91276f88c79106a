"""Versions, kernel modules, the NVIDIA driver and its services."""

import math

import pytest

from railcheck import Fleet, Node, Port, expect_that
from railcheck.judge.static import memlock, software
from railcheck.judge.static.blame import failing_on


@pytest.mark.parametrize(
    "component", ["kernel", "ofed", "driver", "cuda", "nccl", "perftest", "mpi", "vbios"]
)
def test_version(node: Node, fleet: Fleet, component: str) -> None:
    """The version is the one under `expect`, or else the one that the other nodes have."""
    software.expect_version(node, fleet, component)


@pytest.mark.other_hcas
def test_hca_firmware(port: Port, fleet: Fleet) -> None:
    """The firmware is the one under `expect`, or else that of the other cards with this board id."""
    software.expect_firmware(port, fleet)


def test_kernel_modules(node: Node) -> None:
    """The RDMA modules are loaded, and so are those under `expect.modules`."""
    software.expect_modules(node)


@pytest.mark.only("gpus")
def test_nvidia_driver(node: Node) -> None:
    """The driver is loaded, and no upgrade has replaced the libraries under it."""
    with failing_on("driver-not-loaded", "driver-library-mismatch"):
        node.nvidia.require_gpus()


@pytest.mark.only("gpudirect", "rails")
def test_gpudirect_driver(node: Node) -> None:
    """The HCAs can reach GPU memory, through nvidia-peermem or dma-buf."""
    software.expect_gpudirect(node)


@pytest.mark.only("fabric-manager")
def test_fabric_manager(node: Node) -> None:
    """Fabric Manager runs, at exactly the driver's version. Without it CUDA does not start."""
    software.expect_fabric_manager(node)


@pytest.mark.only("gpus", "rails")
def test_memlock(node: Node) -> None:
    """The ranks may lock any amount of memory. Under a limit perftest can pass while NCCL fails."""
    limit, whose = memlock.limit_of_ranks(node)
    message = f"locked memory is limited to {limit / 1024:.0f} KiB for {whose}"
    expect_that(math.isinf(limit), message, cause="memlock-limit")
