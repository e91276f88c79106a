"""`ethtool -S`: an interface's counters, under the names that its driver gives them."""

import re

from railcheck.tools import Argv, Unreadable

THIN = r"^ *(?:rx|tx|ch)\d+_"
"""For `Command.thin`: leaves out the thousands of counters of single queues."""

_COUNTER = re.compile(r"^[ \t]+(\w+): ([0-9]{1,20})\r?\n", re.MULTILINE)


def statistics_argv(interface: str) -> Argv:
    return ("ethtool", "-S", interface)


def parse_statistics(text: str) -> dict[str, int]:
    if "NIC statistics:" not in text:
        raise Unreadable("ethtool printed no statistics")
    return {name: int(count) for name, count in _COUNTER.findall(text)}
