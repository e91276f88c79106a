"""Whose limit on locked memory binds a job's ranks."""

import re

from railcheck.tools import Argv, Unreadable

STATUS_PATH = "/proc/self/status"
SLURMD_LIMITS_ARGV: Argv = ("sh", "-c", 'cat "/proc/$(pgrep -o -x slurmd)/limits"')

_CAP_IPC_LOCK = 14


def parse_is_exempt(status: str) -> bool:
    """The kernel holds no process with CAP_IPC_LOCK to the limit. Root has it, except in some containers."""
    found = re.search(r"^CapEff:\s+([0-9a-f]{1,16})$", status, re.MULTILINE)
    if not found:
        raise Unreadable("the process's status lists no capabilities")
    return bool(int(found[1], 16) >> _CAP_IPC_LOCK & 1)
