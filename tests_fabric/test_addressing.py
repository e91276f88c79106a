"""IP addresses, MTU, and what RoCE needs of them."""

from collections.abc import Collection
from functools import partial

import pytest

from railcheck import (
    Fabric,
    Failure,
    Fleet,
    Node,
    NotApplicable,
    NotChecked,
    Port,
    expect_each,
    expect_equal,
    expect_that,
    failing_on,
    record_value,
    unreadable,
)

NO_QOS = "no lossless priority is meant for the load, and `expect.qos` is silent"


@pytest.mark.only("addresses")
def test_ip_address(port: Port) -> None:
    """The interface has an address in its rail's subnet, or on a routed rail the one in the cabling plan."""
    try:
        with failing_on("ip-address-wrong"):
            record_value("address", str(port.address), str(port.spec.subnet) if port.spec.subnet else None)
    except Failure as failure:
        if rail := port.rail_of_its_address:
            message = f"{failure}; it has an address of the rail of {rail.label}"
            raise Failure(message, cause="rail-ip-order-mismatch") from None
        raise


@pytest.mark.only("addresses")
def test_ip_unique(port: Port, fleet: Fleet) -> None:
    """No other interface in the cluster has the port's address."""
    port.require_active()
    planned = port.spec.cable.address if port.spec.cable else None
    for address, others in fleet.addresses.other_holders(port).items():
        message = f"{address} is also held by {' and '.join(map(str, others))}"
        if planned and planned.ip == address:
            raise NotChecked(f"{message}, against the plan", cause="duplicate-ip", at=others[0])
        # Without a plan, nothing says whose address it is.
        raise Failure(message, cause="duplicate-ip", suspected=not planned)
    port.require_address()


def test_mtu(port: Port) -> None:
    """The interface has the fabric's MTU. Below 4192 bytes RoCE falls back to smaller packets."""
    if port.spec.link_layer == "ethernet":
        expect_equal("MTU", port.netdev.mtu, port.node.fabric.mtu, cause="mtu-mismatch-hosts")
    expect_equal("RDMA MTU", port.rdma_mtu, port.design_rdma_mtu, cause="mtu-mismatch-hosts")


@pytest.mark.only("ethernet")
@pytest.mark.probe("ping")
def test_path_mtu(port: Port, fleet: Fleet) -> None:
    """Full-size, unfragmented pings reach the rail's other ports, on this leaf and beyond it."""
    if fault := fleet.pings.fault(port):
        raise fault


@pytest.mark.only("ethernet")
def test_roce_gid(port: Port) -> None:
    """The port's address has a RoCE v2 GID. Its index may differ from port to port."""
    if not port.has_roce_v2_gid:
        message = f"the port has no RoCE v2 GID for its address on {port.netdev.name}"
        raise Failure(message, cause="gid-index-wrong", at=port.subject)


@pytest.mark.only("ethernet")
def test_arp_flux(node: Node) -> None:
    """Rails that share a subnet do not answer ARP for each other."""
    if not node.shared_subnets:
        raise NotApplicable("no two rails share an IPv4 subnet")
    for subnet, ports in node.shared_subnets.items():
        loose = ", ".join(port.netdev.name for port in ports if port.answers_arp_for_others)
        complaint = f"{loose} may answer ARP for other ports in {subnet}: arp_ignore is not 1 or 2"
        expect_that(not loose, complaint, cause="arp-flux")


@pytest.mark.only("ethernet")
def test_reverse_path(node: Node) -> None:
    """Under strict `rp_filter` or `arp_filter`, each rail in a shared subnet has its own route back."""
    if not any(port.shares_subnet(port.ipv4_address) for port in node.rails):
        raise NotApplicable("no rail shares an IPv4 subnet with another interface")
    deaf = {port.netdev.name: why for port in node.rails if (why := port.why_dropped)}
    complaint = f"{', '.join(deaf)}: {'; '.join(dict.fromkeys(deaf.values()))}"
    expect_that(not deaf, complaint, cause="reverse-path-filter")


@pytest.mark.only("ethernet", "qos")
def test_qos(port: Port, fabric: Fabric) -> None:
    """Trust mode and PFC are as under `expect.qos`, and the fabric's traffic class is lossless."""
    marking = "fabric.service_level" if fabric.traffic_class is None else "fabric.traffic_class"
    port.require_mellanox(declared="expect.qos" if port.node.expect.qos else marking)
    checks = (trust_is_as_declared, pfc_is_as_declared, load_is_lossless)
    expect_each(partial(check, port.node, wire.name) for wire in port.wires for check in checks)


def trust_is_as_declared(node: Node, interface: str) -> None:
    if not (node.expect.qos and node.expect.qos.trust):
        raise NotApplicable(NO_QOS)
    if (trust := node.network.qos(interface).trust) is None:
        raise unreadable("mlnx_qos shows no trust mode")
    expect_equal("trust mode", trust, node.expect.qos.trust, cause="roce-traffic-class-wrong")


def pfc_is_as_declared(node: Node, interface: str) -> None:
    if not node.expect.qos or node.expect.qos.pfc is None:
        raise NotApplicable(NO_QOS)
    if (lossless := node.network.qos(interface).pfc_priorities) is None:
        raise unreadable("mlnx_qos shows no PFC")
    expect_equal("PFC", in_words(lossless), in_words(node.expect.qos.pfc), cause="roce-flow-control-off")


def load_is_lossless(node: Node, interface: str) -> None:
    """The load's priority follows from its service level or its traffic class, by what the port trusts."""
    qos, fabric = node.network.qos(interface), node.inventory.document.fabric
    if qos.pfc_priorities == frozenset() or (qos.trust != "pcp" and fabric.traffic_class is None):
        raise NotApplicable(NO_QOS)
    if qos.trust is None or qos.pfc_priorities is None:
        raise unreadable("mlnx_qos does not show both the trust mode and PFC")
    if qos.trust == "pcp" or fabric.traffic_class is None:
        priority: int | None = fabric.service_level or 0
        marking = f"the port trusts PCP, so `fabric.service_level` {priority}"
    else:
        dscp = fabric.traffic_class >> 2  # The low two bits are ECN's.
        if (priority := qos.priority_by_dscp.get(dscp)) is None:
            raise unreadable(f"mlnx_qos gives no priority for DSCP {dscp}")
        marking = f"traffic class {fabric.traffic_class} (DSCP {dscp})"
    complaint = f"{marking} goes to priority {priority}, but PFC is {in_words(qos.pfc_priorities)}"
    expect_that(priority in qos.pfc_priorities, complaint, cause="roce-traffic-class-wrong")


def in_words(lossless: Collection[int]) -> str:
    return f"on for priority {' and '.join(map(str, sorted(set(lossless))))}" if lossless else "off"
