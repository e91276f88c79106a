"""chronyc and timedatectl: whether the node's clock follows a source. Neither asks the network."""

import re
from dataclasses import dataclass

from railcheck.tools import Argv, Unreadable

CHRONY_ARGV: Argv = ("chronyc", "-n", "tracking")
SYSTEMD_ARGV: Argv = ("timedatectl", "status")


@dataclass(frozen=True, slots=True)
class Clock:
    is_synchronised: bool
    offset_ms: float | None = None


def parse_chrony(text: str) -> Clock:
    offset = re.search(r"^System time +: ([0-9]{1,12}\.[0-9]+) seconds", text, re.MULTILINE)
    leap = re.search(
        r"^Leap status +: (Normal|Insert second|Delete second|Not synchronised)$", text, re.MULTILINE
    )
    if not (offset and leap):
        raise Unreadable(f"chronyc does not say how the clock stands: {text.strip()[:200]!r}")
    return Clock(False) if leap[1] == "Not synchronised" else Clock(True, float(offset[1]) * 1000)


def parse_systemd(text: str) -> Clock:
    """It gives the kernel's flag, which any daemon sets, PTP's too."""
    if not (flag := re.search(r"(?:System clock|NTP) synchronized: (yes|no)$", text, re.MULTILINE)):
        raise Unreadable(f"timedatectl does not say how the clock stands: {text.strip()[:200]!r}")
    return Clock(flag[1] == "yes")
