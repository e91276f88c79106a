"""Faults of HCAs, links and cables."""

from railcheck.inventory.schema import LinkLayer
from railcheck.simulator.causes.fault import Cause, Fault
from railcheck.simulator.model.impairment import Impairment
from railcheck.simulator.model.network import Cable
from railcheck.simulator.model.node import Port

_OTHER_LAYER: dict[LinkLayer, LinkLayer] = {"ethernet": "infiniband", "infiniband": "ethernet"}
_MODULE_FAULTS = {"laser": 1, "state": 1, "voltage": 2810, "bias": 512, "tx-power": -9.2}


def _hca_missing(fault: Fault) -> None:
    card = fault.port.hca.card
    fault.node.tree.unplug(card.functions)
    for port in card.ports:
        port.hca.present = False


def _counterpart(fault: Fault) -> Port:
    """The port that `with` names, or else the node's next rail."""
    if "with" not in fault.values:
        ports = fault.node.rails
        fault.require(len(ports) > 1, "a second rail or with=NODE/HCA")
        return ports[(ports.index(fault.port) + 1) % len(ports)] if fault.port in ports else ports[0]
    name, _, label = fault.values["with"].rpartition("/")
    if name and name not in fault.model.inventory.nodes:
        fault.refuse(f"the inventory has no node {name!r}")
    other = fault.port_on(fault.model.node(name) if name else fault.node, label)
    return fault.refuse("`with` names the port itself") if other is fault.port else other


def _names_differ(fault: Fault) -> None:
    one, other = fault.port.hca, _counterpart(fault).hca
    if one is other or one.node is not other.node:
        fault.refuse("`with` must name another HCA of the same node")
    one.name, other.name = other.name, one.name


def _port_down(fault: Fault) -> None:
    fault.cable.plugged = False


def _interface_down(fault: Fault) -> None:
    fault.port_with("ethernet")
    fault.netdev.up = False


def _mode_wrong(fault: Fault) -> None:
    port = fault.port
    port.link_layer = port.next_link_layer = _OTHER_LAYER[port.link_layer]


def _mode_pending(fault: Fault) -> None:
    fault.port.next_link_layer = _OTHER_LAYER[fault.port.link_layer]


def _rate_below_design(fault: Fault) -> None:
    design = fault.port.rate_gbps
    fault.port.rate_gbps = fault.number("gbps", design / 2, 1, design - 1)


def _no_subnet_manager(fault: Fault) -> None:
    fault.port_with("infiniband").has_subnet_manager = False


def _members_cable(fault: Fault) -> Cable:
    cable = fault.cable
    if fault.choice("member", "1", "2") == "1":
        return cable
    fault.require(fault.port.bond_size > 1, "a bond")
    cable.second = cable.second or Cable(f"{cable.identity} second", cable.leaf, cable.switch_port)
    return cable.second


def _dirty_optics(fault: Fault) -> None:
    cable = _members_cable(fault)
    first, _, *others = cable.rx_power_dbm
    cable.rx_power_dbm = (first, -2.9, *others)


def _transceiver_fault(fault: Fault) -> None:
    kind = fault.choice("kind", *_MODULE_FAULTS)
    _members_cable(fault).module_faults[kind] = _MODULE_FAULTS[kind]


def _transceiver_hot(fault: Fault) -> None:
    _members_cable(fault).module_faults["temperature"] = 84


def _link_fault(fault: Fault) -> None:
    _members_cable(fault).status_opcode = fault.whole("opcode", 1027, 1, 4095)


def _loopback(fault: Fault) -> None:
    fault.port.loopback = True


def _counter_stuck(fault: Fault) -> None:
    fault.port.counters["excessive_buffer_overrun_errors"] = 15


def _packets_lost(fault: Fault) -> None:
    counter = "packet_seq_err" if fault.port.link_layer == "infiniband" else "rx_icrc_encapsulated"
    fault.port.impairments.append(Impairment(fault.text, factor=1, counters=(counter,)))


def _no_neighbour(fault: Fault) -> None:
    fault.port_with("ethernet")
    fault.cable.sends_lldp = False


def _miscabled(fault: Fault) -> None:
    one, other = fault.port, _counterpart(fault)
    one.cable, other.cable = other.cable, one.cable


CAUSES = {
    "hca-missing": Cause("port", "The card is not on the bus", _hca_missing),
    "hca-names-differ": Cause(
        "port", "The HCA and the next rail's, or `with=HCA`, swap names", _names_differ, ("with",)
    ),
    "port-down": Cause("port", "No link", _port_down),
    "interface-down": Cause("port", "The Ethernet interface is set down", _interface_down),
    "link-mode-wrong": Cause(
        "port", "InfiniBand in place of Ethernet, or the reverse, so no link", _mode_wrong
    ),
    "link-mode-pending": Cause("port", "The link mode changes at the next boot", _mode_pending),
    "link-rate-below-design": Cause(
        "port", "The link came up at half its rate", _rate_below_design, ("gbps",)
    ),
    "no-subnet-manager": Cause("port", "An InfiniBand port stays in INIT", _no_subnet_manager),
    "dirty-optics": Cause(
        "port",
        "One lane receives much less light than the others; on a bond, `member` is 1 or 2",
        _dirty_optics,
        ("member",),
    ),
    "transceiver-fault": Cause(
        "port",
        "The module reports a fault of `kind` `laser`, `state`, `voltage`, `bias` or `tx-power`",
        _transceiver_fault,
        ("kind", "member"),
    ),
    "transceiver-hot": Cause(
        "port", "The module is above its own temperature limit", _transceiver_hot, ("member",)
    ),
    "link-fault": Cause(
        "port",
        "The link is up, but the firmware reports a status `opcode`",
        _link_fault,
        ("opcode", "member"),
    ),
    "link-loopback": Cause("port", "mlxlink shows a loopback mode", _loopback),
    "packets-lost": Cause(
        "port", "Packets are lost under load on InfiniBand, or arrive damaged on Ethernet", _packets_lost
    ),
    "counter-stuck": Cause("port", "An error counter is at its maximum, and cannot rise", _counter_stuck),
    "lldp-no-neighbour": Cause("port", "The switch port sends no LLDP", _no_neighbour),
    "miscabled-rail": Cause(
        "port",
        "The cable is swapped with the next rail's, or `with=HCA`, or `with=NODE/HCA`",
        _miscabled,
        ("with",),
    ),
}
