"""IP, MTU, RoCE and partition settings."""

from railcheck.diagnose.causes.cause import EVERYTHING, NCCL, Cause

CAUSES = {
    "ip-address-wrong": Cause(
        "A port lacks its rail's address",
        "configuration",
        "hca",
        "Give the interface an address in the rail's subnet, or the one in the cabling plan.",
        EVERYTHING,
        ("ip address show dev {netdev}",),
    ),
    "duplicate-ip": Cause(
        "Two ports have the same address",
        "configuration",
        "hca",
        "Give each port an address of its own.",
        EVERYTHING,
    ),
    "rail-ip-order-mismatch": Cause(
        "A port has another rail's address",
        "configuration",
        "hca",
        "Assign the node's addresses in rail order.",
        EVERYTHING,
    ),
    "rail-unreachable": Cause(
        "A port cannot reach the others on its rail",
        "configuration",
        "cable",
        "Check the switch port's VLAN, and the node's routes and firewall.",
        EVERYTHING,
    ),
    "cross-rail-unreachable": Cause(
        "Nothing routes between the rails",
        "configuration",
        "rail",
        "Route between the rails' subnets. NCCL_CROSS_NIC=0 helps, but is no guarantee.",
        NCCL,
    ),
    "arp-flux": Cause(
        "Ports in one subnet answer ARP for each other",
        "configuration",
        "node",
        "Give each rail a subnet; or set arp_ignore=1 and arp_announce=2, with a route table per port.",
        EVERYTHING,
        ("sysctl -w net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2",),
    ),
    "reverse-path-filter": Cause(
        "The kernel drops packets for ports that share a subnet",
        "configuration",
        "node",
        "Run `railcheck setup --apply`, which gives each port a route table chosen by its source address. "
        "Or set rp_filter=2 and arp_filter=0.",
        EVERYTHING,
        ("ip rule", "ip route show table all"),
    ),
    "gid-index-wrong": Cause(
        "The port's address has no usable RoCE v2 GID",
        "configuration",
        "hca",
        "Enable RoCE and add the address again. With NCCL 2.21 or later, leave NCCL_IB_GID_INDEX unset.",
        EVERYTHING,
    ),
    "gid-index-differs": Cause(
        "The GID index differs between ports",
        "configuration",
        "hca",
        "Leave NCCL_IB_GID_INDEX unset, so that NCCL chooses per port.",
        NCCL,
    ),
    "gid-empty-in-container": Cause(
        "The GID slot is empty in the container",
        "configuration",
        "node",
        "Attach an addressed RoCE interface to the pod.",
        EVERYTHING,
    ),
    "mtu-mismatch-hosts": Cause(
        "A port has the wrong MTU",
        "configuration",
        "hca",
        "Set the fabric's MTU on the interface, and make it last across boots.",
        EVERYTHING,
        ("ip link set dev {netdev} mtu {mtu}",),
    ),
    "mtu-path-too-small": Cause(
        "The path drops full-size frames",
        "configuration",
        "cable",
        "Raise the switch port's MTU to at least the hosts'.",
        EVERYTHING,
    ),
    "roce-traffic-class-wrong": Cause(
        "RoCE traffic does not use the lossless priority",
        "configuration",
        "hca",
        "Trust DSCP, and map the fabric's traffic class to the priority that has PFC. "
        "Or, with PCP trusted, set `fabric.service_level` to that priority.",
        EVERYTHING,
        ("mlnx_qos -i {netdev}",),
    ),
    "roce-flow-control-off": Cause(
        "Priority flow control is not set as expected",
        "configuration",
        "hca",
        "Enable PFC on the same priorities on the HCA and the switch.",
        EVERYTHING,
        ("mlnx_qos -i {netdev}",),
    ),
    "pkey-index-wrong": Cause(
        "The port lacks the rail's partition key",
        "configuration",
        "hca",
        "Add the port's GUID to the partition in the subnet manager, as a full member.",
        EVERYTHING,
    ),
}
