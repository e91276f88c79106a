"""The controller's limit on open files, which a connection to every node can exceed."""

import resource

from railcheck.remote.transport import LostError

SPARE_FILES = 160
"""For logins under way, evidence and reports."""


def allow_open_files(for_connections: int) -> None:
    needed = for_connections + SPARE_FILES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= needed:
        return
    if hard != resource.RLIM_INFINITY and hard < needed:
        raise LostError(
            "node-unreachable",
            f"The controller's hard limit of {hard} open files (`ulimit -Hn`) is too low for this many "
            f"nodes; raise it to {needed} or more.",
        )
    resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
