"""Ports, cables and switches."""

from railcheck.diagnose.causes.cause import EVERYTHING, NCCL, Cause

_LINK_REPORT = "mlxlink -d {pci} -m -c"

CAUSES = {
    "hca-missing": Cause(
        "A declared HCA is absent",
        "hardware",
        "hca",
        "Look for the card in lspci and the kernel log. If it has another name, give that in the inventory.",
        EVERYTHING,
    ),
    "port-down": Cause(
        "A port is down",
        "hardware",
        "cable",
        "Check that the interface and the switch port are enabled, then reseat the cable at both ends.",
        EVERYTHING,
        (_LINK_REPORT,),
    ),
    "no-subnet-manager": Cause(
        "No subnet manager has configured the port",
        "configuration",
        "rail",
        "Start opensm, or the switch's own subnet manager. Virtual functions also need GUIDs.",
        EVERYTHING,
    ),
    "link-mode-wrong": Cause(
        "A port is in the wrong link mode",
        "configuration",
        "hca",
        "Set the port's LINK_TYPE with mlxconfig (1 is InfiniBand, 2 is Ethernet) and reboot.",
        EVERYTHING,
        ("mlxconfig -d {pci} -e query",),
    ),
    "link-mode-pending": Cause(
        "A port's link mode will change at the next boot",
        "configuration",
        "hca",
        "Set the port's LINK_TYPE back with mlxconfig (1 is InfiniBand, 2 is Ethernet).",
        commands=("mlxconfig -d {pci} -e query",),
    ),
    "link-layer-mixed": Cause(
        "NCCL mixes InfiniBand and Ethernet ports",
        "configuration",
        "node",
        "Leave the odd port out of NCCL_IB_HCA, or change its link mode and reboot.",
        NCCL,
    ),
    "storage-nic-selected": Cause(
        "NCCL uses a port outside the compute fabric",
        "configuration",
        "node",
        "Give NCCL_IB_HCA an exact list, starting with `=`.",
        NCCL,
    ),
    "link-rate-below-design": Cause(
        "A link came up below its design rate",
        "hardware",
        "cable",
        "Check the cable's rating and the switch port's speed, then reseat or replace the cable.",
        EVERYTHING,
        (_LINK_REPORT,),
    ),
    "link-flap": Cause(
        "A link goes down and comes back",
        "hardware",
        "cable",
        "Clean and reseat the cable at both ends. Replace it if the link drops again.",
        EVERYTHING,
        (_LINK_REPORT,),
    ),
    "link-errors": Cause(
        "A link has too many bit errors",
        "hardware",
        "cable",
        "Clean and reseat the cable at both ends, clear the counters, and test again. Then replace it.",
        EVERYTHING,
        (_LINK_REPORT,),
    ),
    "dirty-optics": Cause(
        "An optical lane receives too little light",
        "hardware",
        "cable",
        "Clean the connectors at both ends. Replace the transceiver or fibre if the lane stays weak.",
        EVERYTHING,
        (_LINK_REPORT,),
    ),
    "miscabled-rail": Cause(
        "A cable goes to the wrong switch port",
        "hardware",
        "cable",
        "Move the cable to its planned port, or correct the plan.",
        EVERYTHING,
    ),
    "lldp-no-neighbour": Cause(
        "A port hears no LLDP neighbour",
        "configuration",
        "cable",
        "Enable LLDP on the switch port, run one of lldpd and lldpad on the node, and wait 30 seconds.",
    ),
    "switch-link-degraded": Cause(
        "A link between switches is narrow or slow",
        "hardware",
        "switch",
        "Reseat or replace the cable between the two switch ports named.",
    ),
    "fabric-routing-collision": Cause(
        "Flows collide between switches",
        "configuration",
        "switch",
        "Review the fabric's routing, and enable adaptive routing.",
        NCCL,
    ),
}
