"""The limit on locked memory, and whom it binds."""

import math
import re

from railcheck.tools import Argv, Unreadable

LIMITS_PATH = "/proc/self/limits"
STATUS_PATH = "/proc/self/status"
SLURMD_LIMITS_ARGV: Argv = ("sh", "-c", 'cat "/proc/$(pgrep -o -x slurmd)/limits"')

_CAP_IPC_LOCK = 14


def parse_limit_bytes(limits: str) -> float:
    """The soft limit, which is the one enforced; infinite when unlimited."""
    if not (found := re.search(r"Max locked memory +(unlimited|\d{1,20}) ", limits)):
        raise Unreadable(f"no limit on locked memory in {limits.strip()[:200]!r}")
    return math.inf if found[1] == "unlimited" else int(found[1])


def parse_is_exempt(status: str) -> bool:
    """The kernel holds no process with CAP_IPC_LOCK to the limit. Root has it, except in some containers."""
    found = re.search(r"^CapEff:\s+([0-9a-f]{1,16})$", status, re.MULTILINE)
    if not found:
        raise Unreadable("the process's status lists no capabilities")
    return bool(int(found[1], 16) >> _CAP_IPC_LOCK & 1)
