"""How a port's error counters changed under load. One that cannot count hides no other."""

from dataclasses import dataclass, field
from functools import partial

from railcheck.judge.checking import Failure, NotApplicable, expect_at_most, expect_each, note
from railcheck.judge.facts import Port, signal
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.connector import Connector
from railcheck.judge.facts.evidence import Evidence, unreadable
from railcheck.tools import sysfs

_OF_FIRMWARE = {"link_downed": "Link Down Counter", "link_error_recovery": "Link Error Recovery Counter"}
"""sysfs shows only one member of a bond, and not every driver moves these on Ethernet."""
_LOST = (*sysfs.LOSS_COUNTERS, "port_xmit_discards", "VL15_dropped")
_NOT_FOR_FLOW_CONTROL = ("rx_icrc_encapsulated", "rnr_nak_retry_err", "out_of_buffer", *sysfs.FLUSH_COUNTERS)
"""Damaged packets, a receiver that was not ready, and work that failed."""


@dataclass
class Changes:
    risen: dict[str, int] = field(default_factory=dict)
    """By how much. Another member of a bond has its name after the counter's."""
    blind: list[str] = field(default_factory=list)
    """Why each counter that could have missed a rise could have."""

    def compare(self, name: str, before: int | None, after: int | None) -> None:
        if before is None or after is None:
            self.blind.append(
                f"the counter {name} could not be read {'before' if before is None else 'after'} the load"
            )
            return
        if after < before:
            self.blind.append(f"the counter {name} was reset during the run")
            before = 0
        elif after == before and sysfs.is_saturated(name, before):
            self.blind.append(f"the counter {name} is stuck at its maximum, and needs `perfquery -R`")
        if after > before:
            self.risen[name] = after - before

    def require_all_counted(self) -> None:
        if self.blind:
            raise unreadable("; ".join(self.blind))


def changes(port: Port, before: Port, after: Port) -> Changes:
    """`port` holds the present facts, and the other two the readings on either side of the load."""
    found, first, last = Changes(), before.error_counters, after.error_counters
    flushes = sysfs.FLUSH_COUNTERS
    for name, path in (after.counter_files | before.counter_files).items():
        shown = before.node.evidence.record.files.get(path, "")
        if shown.startswith("N/A") and name not in last:
            note(f"The port does not provide the counter {name}")
        elif name not in flushes.values():
            found.compare(name, first.get(name), last.get(name))
    for name, flush in flushes.items():
        if name in found.risen and flush in first and flush in last:
            found.risen[name] -= max(0, last[flush] - first[flush])
    found.risen = {name: rise for name, rise in found.risen.items() if rise > 0}
    for connector in port.connectors:
        for name, title in _OF_FIRMWARE.items():
            counts = [
                if_known(partial(_count, connector, side.node.evidence, title)) for side in (before, after)
            ]
            # For the port's own connector it is a second witness. For another it is the only one.
            if connector.function and counts[0] is not None:
                found.compare(f"{name} of {connector.member}", *counts)
            elif (
                name not in found.risen
                and counts[0] is not None
                and (rise := (counts[1] or 0) - counts[0]) > 0
            ):
                _count(connector, after.node.evidence, title)  # Cites it.
                found.risen[name] = rise
    return found


def _count(connector: Connector, evidence: Evidence, title: str) -> int | None:
    with connector.judged():
        return connector.link(evidence).count(title)


def expect_no_link_errors(found: Changes) -> None:
    __tracebackhide__ = True
    drops = {name: name.startswith(tuple(_OF_FIRMWARE)) for name in found.risen if name not in _LOST}
    for name in sorted(drops, key=lambda name: (not drops[name], name)):
        cause = "link-flap" if drops[name] else "link-errors"
        expect_at_most(f"the rise of {name} under load", found.risen[name], 0, cause=cause)


def expect_few_losses(port: Port, found: Changes) -> None:
    __tracebackhide__ = True
    platform = port.node.platform
    if (limit := platform.limits.retransmissions) is None:
        return
    lost = {name: rise for name, rise in found.risen.items() if name in _LOST}
    name = max(lost, key=lost.__getitem__, default="the loss counters")
    source = platform.limit_sources["retransmissions"]
    try:
        expect_at_most(f"the rise of {name} under load", lost.get(name, 0), limit, source=source)
    except Failure as failure:  # The packets may have been lost anywhere on the way.
        is_dropped = port.spec.link_layer == "ethernet" and name not in _NOT_FOR_FLOW_CONTROL
        cause = "roce-flow-control-off" if is_dropped else "packets-lost"
        raise Failure(str(failure), cause=cause, suspected=True) from None


def expect_low_soak_ber(
    port: Port, connector: Connector, before: Evidence, after: Evidence, soak_s: int
) -> None:
    """The firmware's own BER spans the port's whole uptime, so the soak's is worked out as well."""
    __tracebackhide__ = True
    platform = port.node.platform
    bits = port.spec.rate_gbps / len(port.connectors) * 1e9 * soak_s

    def expect_low(key: str) -> None:
        __tracebackhide__ = True
        kind = key.removesuffix("_ber")
        if (limit := getattr(platform.limits, key)) is None:
            raise NotApplicable(f"limits.{key} is off")
        with connector.judged():
            ber = getattr(last, key)
            start, end = (getattr(link, f"{kind}_errors") for link in (first, last))
            if ber is None or start is None or end is None:
                raise unreadable(f"mlxlink gives no {kind} errors")
            rise, source = end - start if end >= start else end, platform.limit_sources[key]
            expect_at_most(
                f"{kind} BER after the soak", max(ber, rise / bits), limit, cause="link-errors", source=source
            )
            if end < start:
                raise unreadable(f"mlxlink's {kind} errors were reset during the run")

    with connector.judged():
        first, last = connector.link(before), connector.link(after)
    expect_each(partial(expect_low, key) for key in signal.seen_by_applications(last))
