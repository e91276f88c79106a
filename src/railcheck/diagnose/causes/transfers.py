"""What only RDMA transfers show."""

from railcheck.diagnose.causes.cause import EVERYTHING, GPU_TRAFFIC, Cause

CAUSES = {
    "hca-slow": Cause(
        "HCA port is slow",
        "hardware",
        "hca",
        "Nothing on the node explains it. Reset the card, then swap the cable, then replace the card.",
        EVERYTHING,
        ("mlxfwreset -d {pci} -l 3 reset",),
    ),
    "port-no-traffic": Cause(
        "HCA port carries no RDMA traffic",
        "hardware",
        "hca",
        "The link is up, yet transfers fail. Check the switch port's VLAN and MTU, then cable and card.",
        EVERYTHING,
        ("mlxlink -d {pci} -m -c",),
    ),
    "gpudirect-slow": Cause(
        "Transfers from GPU memory are slow or fail",
        "hardware",
        "hca",
        "Host memory is fine, so check the PCIe path between this HCA and its GPU: ACS, IOMMU, seating.",
        GPU_TRAFFIC,
        ("nvidia-smi topo -m",),
    ),
    "node-slow": Cause(
        "Every port of the node is slow",
        "configuration",
        "node",
        "Compare its BIOS, power profile and memory with a healthy node's.",
        EVERYTHING,
    ),
    "leaf-slow": Cause(
        "Leaf switch is slow",
        "hardware",
        "switch",
        "Check the switch's uplinks, error counters, buffers and temperature.",
        EVERYTHING,
    ),
    "rack-slow": Cause(
        "A group of nodes is slow on every rail",
        "configuration",
        "node",
        "Look at what they share, such as BIOS settings and the image, before their switches.",
        EVERYTHING,
    ),
    "rail-slow": Cause(
        "A whole rail is slow",
        "configuration",
        "rail",
        "Compare this rail's switches and HCA settings with a healthy rail's.",
        EVERYTHING,
    ),
    "fabric-slow": Cause(
        "The whole fabric misses its limit",
        "configuration",
        "rail",
        "Look for a fleet-wide setting: declared rate and PCIe, MTU, traffic class, queue pairs, BIOS.",
        EVERYTHING,
    ),
    "congestion": Cause(
        "Leaf uplinks are congested",
        "configuration",
        "switch",
        "If the design is oversubscribed, declare `fabric.oversubscription`. If not, uplinks are missing.",
        EVERYTHING,
    ),
    "ecn-off": Cause(
        "Congestion control is off",
        "configuration",
        "hca",
        "Turn ECN on for the RoCE priority: marking on the switch, and roce_np and roce_rp on the HCA.",
        commands=(
            "grep -r . /sys/class/net/{netdev}/ecn/roce_np/enable /sys/class/net/{netdev}/ecn/roce_rp/enable",
        ),
    ),
    "incast-slow": Cause(
        "A port is slow when several send to it",
        "configuration",
        "hca",
        "Pairs are fine, so look at its switch port's buffers and ECN thresholds, and at the senders' DCQCN.",
    ),
    "link-slow": Cause(
        "One of two ports, or the path between them, is slow",
        "hardware",
        "hca",
        "Test each end against healthy nodes, with --nodes and --partners.",
        EVERYTHING,
    ),
}
