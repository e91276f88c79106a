"""A link's signal quality, its RDMA MTU, and the priorities that its RoCE traffic gets."""

from collections.abc import Collection

from railcheck.inventory.schema import RDMA_MTUS, Fabric, Limits
from railcheck.judge.checking import Failure, NotApplicable, expect_at_most, expect_equal
from railcheck.judge.facts import Port
from railcheck.judge.facts.evidence import unreadable
from railcheck.tools.mlnx_qos import Qos

_ROCE_HEADER_BYTES = 96


def expect_clean_optics(port: Port, limits: Limits) -> None:
    """Copper reports no optical power, so there is nothing to fail."""
    __tracebackhide__ = True
    quality = port.link_quality
    if not (lanes := quality.rx_power_dbm):
        return
    weakest = min(lanes)
    lane = f"lane {lanes.index(weakest)} receives {weakest:g} dBm"
    if quality.rx_power_range_dbm and weakest < (floor := quality.rx_power_range_dbm[0]):
        raise Failure(f"{lane}, below the module's own limit of {floor:g} dBm", cause="dirty-optics")
    spread, limit = round(max(lanes) - weakest, 3), limits.optics_spread_db
    if (
        limit is not None
        and spread > limit
        and _has_most_errors(lanes.index(weakest), quality.raw_errors_by_lane)
    ):
        message = f"{lane}, {spread:g} dB less than the best lane, above the limit of {limit:g} dB"
        raise Failure(message, cause="dirty-optics")


def _has_most_errors(lane: int, errors: tuple[int, ...]) -> bool:
    """Lanes may differ in power and be sound. Ten times the errors of the next makes it a fault."""
    if lane >= len(errors):
        return True
    return errors[lane] > 0 and errors[lane] >= 10 * max(errors[:lane] + errors[lane + 1 :], default=0)


def expect_low_ber(port: Port, limits: Limits) -> None:
    __tracebackhide__ = True
    quality, sources = port.link_quality, port.node.inventory.limit_sources
    for key, what, ber, limit in (
        ("effective_ber", "effective BER", quality.effective_ber, limits.effective_ber),
        ("raw_ber", "raw BER", quality.raw_ber, limits.raw_ber),
    ):
        if limit is not None:
            if ber is None:
                raise unreadable(f"mlxlink gives no {what}")
            expect_at_most(what, ber, limit, cause="link-errors", source=sources.get(key, ""))


def rdma_mtu_for(port: Port, fabric: Fabric) -> int:
    """The largest RDMA MTU that fits the fabric's. RoCE first takes off its headers."""
    room = fabric.mtu - (_ROCE_HEADER_BYTES if port.spec.link_layer == "ethernet" else 0)
    return max((mtu for mtu in RDMA_MTUS if mtu <= room), default=min(RDMA_MTUS))


def expect_qos(port: Port) -> None:
    __tracebackhide__ = True
    port.require_mellanox()
    wanted, traffic_class = port.node.expect.qos, port.node.inventory.document.fabric.traffic_class
    for wire in port.wires:
        qos = port.node.network.qos(wire.name)
        if wanted and wanted.trust:
            expect_equal("trust mode", qos.trust, wanted.trust, cause="roce-traffic-class-wrong")
        if wanted and wanted.pfc is not None:
            found, declared = _priorities(qos.pfc_priorities), _priorities(wanted.pfc)
            expect_equal("PFC", found, declared, cause="roce-flow-control-off")
        if traffic_class is not None and qos.trust == "dscp" and qos.pfc_priorities:
            _expect_lossless(qos, traffic_class)
        elif not (wanted and (wanted.trust or wanted.pfc is not None)):
            raise NotApplicable(
                "the port does not sort by DSCP into lossless priorities, and `expect.qos` is silent"
            )


def _expect_lossless(qos: Qos, traffic_class: int) -> None:
    __tracebackhide__ = True
    dscp = traffic_class >> 2  # The low two bits are ECN's.
    if (priority := qos.priority_by_dscp.get(dscp)) is None:
        raise unreadable(f"mlnx_qos gives no priority for DSCP {dscp}")
    if priority not in qos.pfc_priorities:
        mapped = f"traffic class {traffic_class} (DSCP {dscp}) goes to priority {priority}"
        message = f"{mapped}, but PFC is {_priorities(qos.pfc_priorities)}"
        raise Failure(message, cause="roce-traffic-class-wrong")


def _priorities(lossless: Collection[int]) -> str:
    return f"on for priority {' and '.join(map(str, sorted(set(lossless))))}" if lossless else "off"
