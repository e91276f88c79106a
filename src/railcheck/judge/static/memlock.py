"""The limit on locked memory that a job's ranks get."""

import math

from railcheck.judge.checking import NotApplicable, note
from railcheck.judge.facts import Node
from railcheck.judge.facts.caching import if_known
from railcheck.tools import memlock, versions


def limit_of_ranks(node: Node) -> tuple[float, str]:
    """In bytes, and whose limit it is."""
    launcher, evidence = node.inventory.document.nccl.launcher, node.evidence
    if launcher == "kubernetes":
        raise NotApplicable("the ranks run in pods with IPC_LOCK, which no limit binds")
    if launcher == "slurm":
        if_read = if_known(lambda: evidence.parse(memlock.SLURMD_KEY, versions.parse_memlock_bytes))
        if if_read is not None:
            return if_read, "slurmd, and so for its tasks"
        note("slurmd's limit, which its tasks get, was not read, so the login's was judged")
    limit = node.memlock_bytes
    if not math.isinf(limit) and _is_exempt(node):
        note("the login has CAP_IPC_LOCK, so its limit does not bind; other users' limits were not read")
        return math.inf, "the login"
    return limit, "the login"


def _is_exempt(node: Node) -> bool:
    if node.evidence.optional_file(memlock.STATUS_PATH) is None:  # An older run did not gather it.
        return if_known(lambda: node.user) == "root"
    return node.evidence.parse_file(memlock.STATUS_PATH, memlock.parse_is_exempt)
