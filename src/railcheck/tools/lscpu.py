"""lscpu: the processors. Unlike /proc/cpuinfo, it names those of arm64 too."""

import re
from dataclasses import dataclass

from railcheck.tools import Argv, Unreadable

ARGV: Argv = ("lscpu",)

_MODEL = re.compile(r"^ *Model name: +(.+)\n", re.MULTILINE)
_ONLINE = re.compile(r"^ *On-line CPU\(s\) list: +([0-9,-]+)\n", re.MULTILINE)
_RANGE = re.compile(r"([0-9]{1,5})(?:-([0-9]{1,5}))?")


@dataclass(frozen=True, slots=True)
class Cpus:
    model: str
    count: int
    """Logical ones that are online."""


def parse(text: str) -> Cpus:
    model, online = _MODEL.search(text), _ONLINE.search(text)
    if not (model and online):
        raise Unreadable(f"lscpu names no model or no CPUs: {text.strip()[:200]!r}")
    count = sum(int(last or first) - int(first) + 1 for first, last in _RANGE.findall(online[1]))
    return Cpus(" ".join(model[1].split()), count)
