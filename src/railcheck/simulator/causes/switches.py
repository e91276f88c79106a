"""Faults of the switches, and of congestion control. Each names its leaf by a port that is cabled to it."""

import math

from railcheck.simulator.causes.fault import Cause, Fault
from railcheck.simulator.model.network import Leaf, Uplink

_COUNTERS = {"symbols": "SymbolErrorCounter", "flaps": "LinkDownedCounter"}


def require_uplink_traffic(fault: Fault) -> None:
    rail = fault.port.rail
    specs = [
        spec for node in fault.model.inventory.nodes.values() for spec in node.rails if spec.rail == rail
    ]
    leaves: set[Leaf] = {fault.model.wiring.cable(spec).leaf for spec in specs}
    if len(leaves) < 2 and not fault.model.inventory.document.rdma.cross_rail:
        fault.refuse("this rail has one leaf, so nothing crosses an uplink; give a cabling plan with two")


def _first_uplink(fault: Fault) -> Uplink:
    fault.port_with("infiniband")
    fault.require(fault.cable.leaf.uplinks, "a leaf with an uplink")
    return fault.cable.leaf.uplinks[0]


def _link_degraded(fault: Fault) -> None:
    if not (uplink := _first_uplink(fault)).narrow:
        uplink.narrow, uplink.gbps = True, uplink.gbps / 2


def _link_errors(fault: Fault) -> None:
    _first_uplink(fault).rising_counter = _COUNTERS[fault.choice("kind", *_COUNTERS)]


def _link_down(fault: Fault) -> None:
    leaf, of = fault.cable.leaf, fault.choice("of", "links", "spine", "leaf")
    is_ethernet = leaf.link_layer == "ethernet"
    if is_ethernet:
        require_uplink_traffic(fault)
    if (fault.text, leaf) in fault.model.struck:  # Two of the named nodes may share the leaf.
        return
    fault.model.struck.add((fault.text, leaf))
    fault.require(leaf.uplinks, "a leaf with an uplink")
    if of == "spine":
        dead = leaf.uplinks[0].spine
        for each in fault.model.wiring.leaves.values():
            each.uplinks = [uplink for uplink in each.uplinks if uplink.spine is not dead]
    else:
        usual = len(leaf.uplinks) if of == "leaf" else math.ceil(len(leaf.uplinks) / 8) if is_ethernet else 1
        del leaf.uplinks[: fault.whole("count", usual, 1, len(leaf.uplinks))]
    if is_ethernet and not leaf.uplinks:
        fault.refuse("an Ethernet leaf must keep an uplink; declare more under fabric.uplinks")


def _congestion(fault: Fault) -> None:
    require_uplink_traffic(fault)
    ratio = fault.number("ratio", 2, 1, 1000)
    for port in [fault.port] if fault.part else fault.node.rails:
        if port.cable:
            leaf = port.cable.leaf
            gbps = max(sum(leaf.port_rates) / ratio, *leaf.port_rates)
            del leaf.uplinks[int(gbps / max(leaf.port_rates)) :]
            for uplink in leaf.uplinks:
                uplink.gbps = gbps / len(leaf.uplinks)


def _ecn_off(fault: Fault) -> None:
    port, at = fault.port_with("ethernet"), fault.choice("at", "port", "receiver", "sender", "switch")
    port.sends_cnps &= at not in ("port", "receiver")
    port.obeys_cnps &= at not in ("port", "sender")
    fault.cable.leaf.marks_ecn &= at != "switch"


def _incast_slow(fault: Fault) -> None:
    fault.port.incast_share = fault.number("factor", 0.5, 0.001, 1)


CAUSES = {
    "switch-link-degraded": Cause(
        "port", "One uplink of the port's InfiniBand leaf has half its lanes", _link_degraded
    ),
    "switch-link-errors": Cause(
        "port",
        "One uplink of its InfiniBand leaf counts `kind` `symbols` or `flaps`",
        _link_errors,
        ("kind",),
    ),
    "switch-link-down": Cause(
        "port",
        "Its leaf lacks `count` uplinks: one, or on Ethernet an eighth. "
        "`of=spine` kills a spine, and `of=leaf` cuts an InfiniBand leaf off",
        _link_down,
        ("count", "of"),
    ),
    "congestion": Cause(
        "port",
        "The leaf's uplinks have an undeclared ratio, 2 by default; without a part, all the node's leaves",
        _congestion,
        ("ratio",),
    ),
    "ecn-off": Cause(
        "port",
        "Congestion control is off `at` the `port`, only as `receiver` or `sender`, or at its `switch`",
        _ecn_off,
        ("at",),
    ),
    "incast-slow": Cause("port", "Slow only while several ports send to it", _incast_slow, ("factor",)),
}
