"""Faults of IP, RoCE and partition settings."""

from ipaddress import IPv4Interface

from railcheck.simulator import chance
from railcheck.simulator.causes.fault import Cause, Fault

_STRAY_NETWORK = 0xAC1F0000
_OTHER_PARTITION = 0x8A5A


def _address_wrong(fault: Fault) -> None:
    fault.require(fault.netdev.addresses, "an address on the port")
    host = chance.bits(fault.port.identity, 15) * 2 + 1
    fault.model.set_addresses(fault.netdev, (IPv4Interface((_STRAY_NETWORK + host, 16)),))


def _duplicate_ip(fault: Fault) -> None:
    names = list(fault.model.inventory.nodes)
    name = fault.values.get("with", names[(names.index(fault.node.name) + 1) % len(names)])
    if name not in names or name == fault.node.name:
        fault.refuse("it needs another node of the inventory, as with=NODE")
    fault.require(fault.netdev.addresses, "an address on the port")
    position = list(fault.node.declared.values()).index(fault.port)
    others = list(fault.model.node(name).declared.values())
    fault.require(position < len(others) and others[position].addresses, f"an address on that port of {name}")
    fault.model.set_addresses(fault.netdev, others[position].addresses)


def _host_mtu(fault: Fault) -> None:
    port = fault.port
    if port.link_layer == "infiniband":
        port.infiniband_mtu = int(fault.choice("mtu", "2048", "256", "512", "1024", "4096"))
    else:
        fault.netdev.mtu = fault.whole("mtu", 1500 if fault.netdev.mtu != 1500 else 1280, 576, 65535)


def _path_mtu(fault: Fault) -> None:
    fault.port_with("ethernet")
    fault.cable.mtu = fault.whole("mtu", min(1500, fault.netdev.mtu - 100), 68, fault.netdev.mtu - 1)


def _no_roce_v2(fault: Fault) -> None:
    fault.port_with("ethernet").offers_roce_v2 = False


def _arp_flux(fault: Fault) -> None:
    _require_shared_subnet(fault)
    for name in ("arp_ignore", "arp_announce"):
        fault.node.sysctl.pop(f"net.ipv4.conf.all.{name}", None)


def _reverse_path_filter(fault: Fault) -> None:
    _require_shared_subnet(fault)
    fault.node.sysctl[f"net.ipv4.conf.all.{fault.choice('setting', 'rp_filter', 'arp_filter')}"] = "1"


def _require_shared_subnet(fault: Fault) -> None:
    subnets = [port.cable.subnet for port in fault.node.rails if port.cable and port.cable.subnet]
    fault.require(len(set(subnets)) < len(subnets), "rails that share a subnet")


def _traffic_class_wrong(fault: Fault) -> None:
    fault.port_with("ethernet")
    qos, traffic_class = fault.netdev.qos, fault.model.inventory.document.fabric.traffic_class
    lossy = set(range(8)) - qos.lossless
    if traffic_class is not None and qos.trust == "dscp" and lossy:
        qos.remapped[traffic_class >> 2] = min(lossy)
    else:
        qos.trust = "pcp" if qos.trust == "dscp" else "dscp"


def _pkey_wrong(fault: Fault) -> None:
    port = fault.port_with("infiniband")
    kept = () if fault.choice("key", "absent", "moved") == "absent" else port.pkeys[:1]
    port.pkeys = (_OTHER_PARTITION, *kept)


CAUSES = {
    "ip-address-wrong": Cause("port", "An address outside the rail's subnet", _address_wrong),
    "duplicate-ip": Cause(
        "port", "The address of the next node, or of `with=NODE`", _duplicate_ip, ("with",)
    ),
    "mtu-mismatch-hosts": Cause("port", "MTU 1500 on Ethernet, 2048 on InfiniBand", _host_mtu, ("mtu",)),
    "mtu-path-too-small": Cause("port", "The switch port drops frames above 1500 bytes", _path_mtu, ("mtu",)),
    "gid-index-wrong": Cause("port", "The address has no RoCE v2 GID", _no_roce_v2),
    "arp-flux": Cause("node", "Rails share a subnet, with the kernel's default ARP settings", _arp_flux),
    "reverse-path-filter": Cause(
        "node",
        "Rails share a subnet without source routes; the strict `setting` is `rp_filter` or `arp_filter`",
        _reverse_path_filter,
        ("setting",),
    ),
    "roce-traffic-class-wrong": Cause(
        "port",
        "The fabric's DSCP maps to a lossy priority; without one, the trust mode is wrong",
        _traffic_class_wrong,
    ),
    "pkey-index-wrong": Cause(
        "port",
        "Index 0 holds another partition; the right `key` is `absent`, or `moved` to index 1",
        _pkey_wrong,
        ("key",),
    ),
}
