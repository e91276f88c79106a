"""How much memory the kernel can use, which is a little less than is fitted."""

import re

from railcheck.tools import Unreadable

PATH = "/proc/meminfo"


def parse_total_gib(text: str) -> float:
    if not (total := re.search(r"^MemTotal: +([0-9]{1,15}) kB", text, re.MULTILINE)):
        raise Unreadable(f"{text[:80]!r} has no MemTotal")
    return round(int(total[1]) / 2**20, 1)
