"""ibqueryerrors: the error counters of every switch port that one port can reach. It needs root."""

import re
from dataclasses import dataclass

from railcheck.tools import Argv, Unreadable
from railcheck.tools.ibnetdiscover import has_timed_out

LINK_DOWNED = "LinkDownedCounter"
LINK_COUNTER_BITS = {
    "SymbolErrorCounter": 16,
    "PortRcvErrors": 16,
    "LinkErrorRecoveryCounter": 8,
    "LocalLinkIntegrityErrors": 4,
    "ExcessiveBufferOverrunErrors": 4,
    LINK_DOWNED: 8,
}
"""Those that tell of the port's own link, with their widths. Waits and discards may follow from another's."""

_PORT = re.compile(r" +GUID 0x([0-9a-f]{1,16}) port (\d{1,3}|ALL):((?: \[\w+ == \d+(?: \([\w.]+\))?\])+)")
_COUNTER = re.compile(r"\[(\w+) == (\d+)( \()?")
_SUMMARY = re.compile(
    r"^## Summary: (\d+) nodes checked.*\n## +\d+ ports checked, (\d+) ports have errors", re.MULTILINE
)

Place = tuple[str, int]
"""A switch's GUID in sixteen hex digits, and a port's number."""


@dataclass(frozen=True, slots=True)
class Report:
    counts: dict[Place, dict[str, int]]
    """A counter that is not listed is 0, if the report is complete."""
    stuck: dict[Place, str]
    """A counter that is at its maximum, and so cannot rise."""
    devices: int
    complete: bool


def argv(hca: str, port: int = 1) -> Argv:
    # A site's own thresholds would hide the counts below them.
    return ("ibqueryerrors", "-C", hca, "-P", str(port), "--switch", "--threshold-file", "/dev/null")


def parse(text: str) -> Report:
    """Give it stderr too. It exits with 1 whenever it lists a port."""
    if not (summary := _SUMMARY.search(text)):
        last_line = text.strip().rpartition("\n")[2][:200]
        raise Unreadable(f"ibqueryerrors printed no summary, but {last_line!r}")
    counts: dict[Place, dict[str, int]] = {}
    stuck: dict[Place, str] = {}
    for port in filter(None, (_PORT.fullmatch(line.rstrip()) for line in text.splitlines())):
        if port[2] == "ALL":
            continue
        place = port[1].zfill(16), int(port[2])
        own = [found for found in _COUNTER.findall(port[3]) if found[0] in LINK_COUNTER_BITS]
        counts[place] = {name: int(count) for name, count, _ in own}
        for name, count, has_64_bits in own:
            if not has_64_bits and int(count) == 2 ** LINK_COUNTER_BITS[name] - 1:
                stuck[place] = name
    has_gaps = len(counts) != int(summary[2]) or "PMA query failures" in text or has_timed_out(text)
    return Report(counts, stuck, int(summary[1]), not has_gaps)
