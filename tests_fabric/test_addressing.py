"""IP addresses, MTU, and what RoCE needs of them."""

import pytest

from railcheck import Fabric, Fleet, Node, NotApplicable, Port, expect_equal, expect_that
from railcheck.judge.static import addresses, link, path_mtu, reverse_path
from railcheck.judge.static.blame import failing_on


@pytest.mark.only("addresses")
def test_ip_address(port: Port) -> None:
    """The interface has an address in its rail's subnet, or on a routed rail the one in the cabling plan."""
    addresses.expect_rail_address(port)


@pytest.mark.only("addresses")
def test_ip_unique(port: Port, fleet: Fleet) -> None:
    """No other interface in the cluster has the port's address."""
    addresses.expect_unique_address(port, fleet)


def test_mtu(port: Port, fabric: Fabric) -> None:
    """The interface has the fabric's MTU. Below 4192 bytes RoCE falls back to smaller packets."""
    if port.spec.link_layer == "ethernet":
        expect_equal("MTU", port.netdev.mtu, fabric.mtu, cause="mtu-mismatch-hosts")
    expect_equal("RDMA MTU", port.rdma_mtu, link.rdma_mtu_for(port, fabric), cause="mtu-mismatch-hosts")


@pytest.mark.only("ethernet")
@pytest.mark.probe("ping")
def test_path_mtu(port: Port, fleet: Fleet) -> None:
    """Full-size, unfragmented pings reach the rail's other ports, on this leaf and beyond it."""
    path_mtu.expect_full_size_replies(port, fleet)


@pytest.mark.only("ethernet")
def test_roce_gid(port: Port) -> None:
    """The port's address has a RoCE v2 GID. Its index may differ from port to port."""
    with failing_on("gid-index-wrong"):
        _ = port.gid_index


@pytest.mark.only("ethernet")
def test_arp_flux(node: Node) -> None:
    """Rails that share a subnet do not answer ARP for each other."""
    addresses.expect_no_arp_flux(node)


@pytest.mark.only("ethernet")
def test_reverse_path(node: Node) -> None:
    """Under strict `rp_filter` or `arp_filter`, each rail in a shared subnet has its own route back."""
    if not any(map(reverse_path.shared_address, node.rails)):
        raise NotApplicable("no rail shares an IPv4 subnet with another interface")
    deaf = {port.netdev.name: why for port in node.rails if (why := reverse_path.why_dropped(port))}
    complaint = f"{', '.join(deaf)}: {'; '.join(dict.fromkeys(deaf.values()))}"
    expect_that(not deaf, complaint, cause="reverse-path-filter")


@pytest.mark.only("ethernet", "qos")
def test_qos(port: Port) -> None:
    """Trust mode and PFC are as under `expect.qos`, and the fabric's traffic class is lossless."""
    link.expect_qos(port)
