"""What a transceiver says of itself, as mlxlink prints it.

Left alone: its identity and its settings (equalisers, CDR, power class); `Rx Output Valid`, which is 0 on
healthy modules; SNR, which has no threshold; and `LOS Alarm`, which mlxlink never fills.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial

from railcheck.judge.checking import Failure, note
from railcheck.judge.facts.evidence import unreadable
from railcheck.tools import Unreadable
from railcheck.tools.mlxlink import NO_LIGHT_DBM, Link

_FAULT = "transceiver-fault"

# What it is, its unit, and what a module prints where it measures nothing.
_GAUGES = {
    "Temperature [C]": ("temperature", "°C", None),
    "Voltage [mV]": ("supply voltage", "mV", 0.0),
    "Bias Current [mA]": ("laser bias", "mA", 0.0),
    "Tx Power Current [dBm]": ("transmit power", "dBm", NO_LIGHT_DBM),
}
# The good values, and the beginnings of those that are known to be bad.
_STATES = {
    "Module State": (("Ready state",), ("Fault", "LowPwr", "PwrUp", "PwrDn")),
    "DataPath state [per lane]": (
        ("DPActivated",),
        ("DPDeactivated", "DPInit", "DPDeinit", "DPTxTurn"),
    ),
    "Error Code Response": (("ConfigUndefined", "ConfigSuccess"), ("ConfigRejected",)),
}
_FAULT_FLAGS = ("Module FW Fault", "DataPath FW Fault", "Tx Fault [per lane]")
_SIGNAL_FLAGS = tuple(
    f"{name} [per lane]" for name in ("Rx LOS", "Rx CDR LOL", "Tx LOS", "Tx CDR LOL", "Tx Adaptive EQ Fault")
)
"""A module holds these until they are read, so one may be left from when the link came up."""


def checks(link: Link, spread_db: float | None) -> Iterator[Callable[[], None]]:
    """One for each field. Passive copper has no electronics, whatever its memory says of their state."""
    if (link.text("Cable Type") or "").startswith("Passive"):
        return
    dark = _dark_lanes(link)
    yield partial(_expect_enough_light, link, spread_db)
    for name in _GAUGES:
        yield partial(_expect_in_range, link, name, dark)
    for name, (good, bad) in _STATES.items():
        yield partial(_expect_good, link, name, good, bad, dark)
    for name in (*_FAULT_FLAGS, *_SIGNAL_FLAGS):
        yield partial(_expect_good, link, name, ("0",), ("1",), dark)


def _dark_lanes(link: Link) -> set[int]:
    """A link that is up uses none of them: its module has fewer optical lanes than electrical ones."""
    with suppress(Unreadable):
        dark = {lane for lane, dbm in enumerate(link.rx_power_dbm) if dbm == NO_LIGHT_DBM}
        if len(dark) < len(link.rx_power_dbm):
            return dark
    return set()


def _expect_enough_light(link: Link, spread_db: float | None) -> None:
    __tracebackhide__ = True
    lit = {lane: dbm for lane, dbm in enumerate(link.rx_power_dbm) if dbm != NO_LIGHT_DBM}
    if not lit:
        if link.rx_power_range_dbm:
            note("The link is up, but its module measures no received light")
        return
    weakest, strongest = min(lit, key=lit.__getitem__), max(lit, key=lit.__getitem__)
    found = f"lane {weakest} receives {lit[weakest]:g} dBm"
    if link.rx_power_range_dbm:
        low, high = link.rx_power_range_dbm
        if lit[weakest] < low:
            raise Failure(f"{found}, below the module's own limit of {low:g} dBm", cause="dirty-optics")
        if lit[strongest] > high:
            message = f"lane {strongest} receives {lit[strongest]:g} dBm, above the module's own limit"
            raise Failure(f"{message} of {high:g} dBm", cause=_FAULT, suspected=True)
    spread = round(lit[strongest] - lit[weakest], 3)
    if spread_db is not None and spread > spread_db and _has_most_errors(weakest, link.raw_errors_by_lane):
        message = f"{found}, {spread:g} dB less than the best lane, above the limit of {spread_db:g} dB"
        raise Failure(message, cause="dirty-optics")


def _has_most_errors(lane: int, errors: tuple[int, ...]) -> bool:
    """Lanes may differ in power and be sound. Ten times the errors of the next makes it a fault."""
    if lane >= len(errors):
        return True
    return errors[lane] > 0 and errors[lane] >= 10 * max(errors[:lane] + errors[lane + 1 :], default=0)


def _expect_in_range(link: Link, name: str, dark: Collection[int]) -> None:
    __tracebackhide__ = True
    what, unit, unmeasured = _GAUGES[name]
    if not ((gauge := link.gauge(name)) and gauge.allowed):
        return
    (low, high), by_lane = gauge.allowed, len(gauge.values) > 1
    for lane, value in enumerate(gauge.values):
        if value == unmeasured or (by_lane and lane in dark) or low <= value <= high:
            continue
        whose = f"lane {lane}'s" if by_lane else "the module's"
        allowed = f"the module's own range of {low:g} to {high:g} {unit}"
        message = f"{whose} {what} is {value:g} {unit}, outside {allowed}"
        raise Failure(message, cause="transceiver-hot" if what == "temperature" and value > high else _FAULT)


def _expect_good(
    link: Link, name: str, good: tuple[str, ...], bad: tuple[str, ...], dark: Collection[int]
) -> None:
    __tracebackhide__ = True
    words, title = link.words(name), name.removesuffix(" [per lane]")
    odd = {
        f" on lane {lane}" * (len(words) > 1): word
        for lane, word in enumerate(words)
        if word not in (*good, "N/A") and not (len(words) > 1 and lane in dark)
    }
    for where, word in odd.items():
        if word.startswith(bad):
            message = f"the module reports {title} {word}{where}, expected {good[0]}"
            raise Failure(message, cause=_FAULT, suspected=name in _SIGNAL_FLAGS)
    for where, word in odd.items():
        raise unreadable(f"the module reports {title} {word[:80]!r}{where}, which is not known to be good")
