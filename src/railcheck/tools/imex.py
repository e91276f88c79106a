"""`nvidia-imex-ctl -N`: the IMEX daemons that let the GPUs of an NVLink domain map each other's memory."""

import re
from dataclasses import dataclass

from railcheck.tools import Argv, Unreadable

ARGV: Argv = ("nvidia-imex-ctl", "-N")

_NODE = re.compile(r"^Node #\d{1,4} +[-*] +(\S{1,253}) +([-*])(?: +-)? +([A-Z_]{1,40})\b", re.MULTILINE)
_DOMAIN = re.compile(r"^Domain State: (\w{1,40})", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Daemon:
    address: str
    status: str
    is_own: bool
    """Only newer versions mark it."""

    @property
    def is_ready(self) -> bool:
        return self.status == "READY"


@dataclass(frozen=True, slots=True)
class Domain:
    daemons: tuple[Daemon, ...]
    state: str | None
    """Such as `UP` or `DEGRADED`."""


def parse(text: str) -> Domain:
    daemons = tuple(Daemon(address, status, mark == "*") for address, mark, status in _NODE.findall(text))
    # The table of connections follows the list, and so shows that the list is whole.
    if not daemons or not ("Nodes From" in text or _DOMAIN.search(text)):
        raise Unreadable(f"nvidia-imex-ctl lists no nodes: {text.strip()[:200]!r}")
    return Domain(daemons, state[1] if (state := _DOMAIN.search(text)) else None)
