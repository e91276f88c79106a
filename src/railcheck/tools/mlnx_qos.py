"""mlnx_qos: how an Ethernet port sorts traffic into priorities, and which of them are lossless."""

import re
from dataclasses import dataclass

from railcheck.tools import Argv, Unreadable

_TRUST = re.compile(r"Priority trust state: (dscp|pcp)\b")
_PFC = re.compile(r"PFC configuration:\s+priority(?:\s+[0-7]){8}\s+enabled((?:[ \t]+[01]){8})")
_DSCP_ROW = re.compile(r"prio:([0-7]) dscp:((?:\d\d,)+)")


@dataclass(frozen=True, slots=True)
class Qos:
    """None stands for what was not printed."""

    trust: str | None
    """`dscp` or `pcp`."""
    pfc_priorities: frozenset[int] | None
    priority_by_dscp: dict[int, int]
    """Empty when the port trusts PCP."""


def argv(interface: str) -> Argv:
    return ("mlnx_qos", "-i", interface)


def parse(text: str) -> Qos:
    trust, pfc = _TRUST.search(text), _PFC.search(text)
    if not trust and not pfc:
        raise Unreadable(f"mlnx_qos shows no trust mode or PFC table: {text.strip()[-200:]!r}")
    lossless = frozenset(n for n, flag in enumerate(pfc[1].split()) if flag == "1") if pfc else None
    priorities = {
        int(dscp): int(priority) for priority, row in _DSCP_ROW.findall(text) for dscp in row[:-1].split(",")
    }
    return Qos(trust[1] if trust else None, lossless, priorities)
