"""A link's state and bit error rates, as mlxlink prints them.

Left alone: speed and width, which the link's rate shows; FEC and auto-negotiation, whose effect the error
rates show; and the counters since their last reset, whose rise is judged under load.
"""

from collections.abc import Callable, Iterator
from functools import partial

from railcheck.judge.checking import Failure, expect_at_most, expect_each, expect_equal, note
from railcheck.judge.facts import transceiver
from railcheck.judge.facts.connector import Connector
from railcheck.judge.facts.evidence import Evidence, unreadable
from railcheck.judge.facts.port import HostPort
from railcheck.tools.mlxlink import Link

_UP = ("LinkUp", "ETH_AN_FSM_ENABLE")
"""An Ethernet link that is up may show the first state of auto-negotiation."""
_NOT_UP = (
    *("Disable", "Port PLL Down", "Polling", "Close port", "Physical LinkUp", "Sleep", "Rx disable"),
    *("Signal detect", "Receiver detect", "Sync peer", "Negotiation", "Training", "SubFSM active"),
)
_NO_ISSUE = (0, 1023)
"""The status opcodes that mlxlink shows in green."""
_BAD_SIGNAL = 15
_WITHOUT_RESENDING = ("IB-SDR", "IB-DDR", "IB-QDR", "IB-FDR", "IB-EDR")

_TITLES = {"symbol_ber": "symbol BER", "effective_ber": "effective BER", "raw_ber": "raw BER"}


def expect_sound_links(port: HostPort) -> None:
    __tracebackhide__ = True
    port.require_readable_signal()
    if port.is_bond and not port.connectors[0].member:
        note("Only one member of the bond was judged, since the others' PCI functions were not read")
    expect_each(partial(expect_sound_link, port, each, port.node.evidence) for each in port.connectors)


def expect_sound_link(port: HostPort, connector: Connector, evidence: Evidence) -> None:
    __tracebackhide__ = True

    def judge(check: Callable[[], None]) -> None:
        __tracebackhide__ = True
        with connector.judged():
            check()

    with connector.judged():
        link = connector.link(evidence)
    expect_each(partial(judge, check) for check in _checks(port, link))


def seen_by_applications(link: Link) -> list[str]:
    """The limits for the errors that are left. From HDR on, InfiniBand resends what it could not correct."""
    speed = link.text("Speed") or "IB-"
    if link.text("Symbol BER") is None or not speed.startswith("IB-"):
        return ["effective_ber"]
    return ["symbol_ber", "effective_ber"] if speed.startswith(_WITHOUT_RESENDING) else ["symbol_ber"]


def _checks(port: HostPort, link: Link) -> Iterator[Callable[[], None]]:
    """The more telling of two symptoms comes first."""
    yield partial(_expect_no_loopback, link)
    yield partial(_expect_up, link)
    yield from transceiver.checks(link, port.node.limits.optics_spread_db)
    for key in (*seen_by_applications(link), "raw_ber"):
        yield partial(_expect_low_ber, port, link, key)
    yield partial(_expect_no_issue, link)


def _expect_no_loopback(link: Link) -> None:
    __tracebackhide__ = True
    if (mode := link.text("Loopback Mode")) not in (None, "No Loopback"):
        expect_equal("loopback mode", mode, "No Loopback", cause="link-loopback")


def _expect_up(link: Link) -> None:
    __tracebackhide__ = True
    if link.state in _NOT_UP:
        message = f"the port was active, but a moment later its link was in state {link.state}"
        raise Failure(message, cause="link-flap", suspected=True)
    if link.state != "Active":
        raise unreadable(f"mlxlink gives the link's state as {link.state or 'N/A'!r}, not as 'Active'")
    if (physical := link.text("Physical state")) not in (None, *_UP):
        raise unreadable(f"mlxlink gives the physical state as {physical!r}, which is not known to be good")


def _expect_low_ber(port: HostPort, link: Link, key: str) -> None:
    __tracebackhide__ = True
    platform = port.node.platform
    if (limit := getattr(platform.limits, key)) is None:
        return
    if (ber := getattr(link, key)) is None:
        raise unreadable(f"mlxlink gives no {_TITLES[key]}")
    expect_at_most(_TITLES[key], ber, limit, cause="link-errors", source=platform.limit_sources.get(key, ""))


def _expect_no_issue(link: Link) -> None:
    __tracebackhide__ = True
    if (opcode := link.count("Status Opcode")) not in (None, *_NO_ISSUE):
        said = link.text("Recommendation") or "no recommendation"
        cause = "link-errors" if opcode == _BAD_SIGNAL else "link-fault"
        raise Failure(f"the firmware reports status opcode {opcode}: {said}", cause=cause)
