"""A link's mode, its RDMA MTU, and the priorities that its RoCE traffic gets."""

from collections.abc import Collection
from functools import partial

from railcheck.inventory.schema import RDMA_MTUS, Fabric
from railcheck.judge.checking import Failure, NotApplicable, expect_equal
from railcheck.judge.facts import Port
from railcheck.judge.facts.evidence import unreadable
from railcheck.judge.static.each import expect_each
from railcheck.tools.mlnx_qos import Qos

_ROCE_HEADER_BYTES = 96


def expect_mode_after_reboot(port: Port) -> None:
    """Of the port, and of its bond's other members on the same card."""
    __tracebackhide__ = True

    def expect_mode(what: str, number: int) -> None:
        __tracebackhide__ = True
        if (mode := port.link_type_at(number).next_boot) != "vpi":  # Old cards sense the link.
            expect_equal(f"{what} after the next boot", mode, port.spec.link_layer, cause="link-mode-pending")

    port.require_mellanox()
    others = [
        partial(expect_mode, f"link mode of {each.member}", int(each.function.address[-1]) + 1)
        for each in port.connectors
        if each.function and each.function.card == port.card
    ]
    expect_each([partial(expect_mode, "link mode", port.number_on_card), *others])


def rdma_mtu_for(port: Port, fabric: Fabric) -> int:
    """The largest RDMA MTU that fits the fabric's. RoCE first takes off its headers."""
    room = fabric.mtu - (_ROCE_HEADER_BYTES if port.spec.link_layer == "ethernet" else 0)
    return max((mtu for mtu in RDMA_MTUS if mtu <= room), default=min(RDMA_MTUS))


def expect_qos(port: Port) -> None:
    __tracebackhide__ = True
    port.require_mellanox()
    expect_each(partial(_expect_qos_on, port, wire.name) for wire in port.wires)


def _expect_qos_on(port: Port, interface: str) -> None:
    __tracebackhide__ = True
    wanted, fabric = port.node.expect.qos, port.node.inventory.document.fabric
    qos, parts = port.node.network.qos(interface), []
    if wanted and wanted.trust:
        parts.append(
            partial(_expect_printed, "trust mode", qos.trust, wanted.trust, "roce-traffic-class-wrong")
        )
    if wanted and wanted.pfc is not None:
        found = None if qos.pfc_priorities is None else _priorities(qos.pfc_priorities)
        parts.append(partial(_expect_printed, "PFC", found, _priorities(wanted.pfc), "roce-flow-control-off"))
    expect_each([*parts, partial(_expect_lossless, qos, fabric)])


def _expect_printed(what: str, found: str | None, wanted: str, cause: str) -> None:
    __tracebackhide__ = True
    if found is None:
        raise unreadable(f"mlnx_qos shows no {what}")
    expect_equal(what, found, wanted, cause=cause)


def _expect_lossless(qos: Qos, fabric: Fabric) -> None:
    """The load's priority follows from its service level or its traffic class, by what the port trusts."""
    __tracebackhide__ = True
    if qos.pfc_priorities == frozenset() or (qos.trust != "pcp" and fabric.traffic_class is None):
        raise NotApplicable("no lossless priority is meant for the load, and `expect.qos` is silent")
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
    if priority not in qos.pfc_priorities:
        message = f"{marking} goes to priority {priority}, but PFC is {_priorities(qos.pfc_priorities)}"
        raise Failure(message, cause="roce-traffic-class-wrong")


def _priorities(lossless: Collection[int]) -> str:
    return f"on for priority {' and '.join(map(str, sorted(set(lossless))))}" if lossless else "off"
