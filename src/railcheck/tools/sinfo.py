"""What a Slurm cluster offers: its nodes, from sinfo, and srun's MPI plugins."""

import re
from dataclasses import dataclass

from railcheck.tools import Argv, Unreadable

ARGV: Argv = ("sinfo", "--noheader", "--Node", "--format=%N|%P|%a|%T|%G")
MPI_PLUGINS_ARGV: Argv = ("srun", "--mpi=list")

# A flag after the state, such as `*` for a node that does not respond, makes it another state.
_WORKING_STATES = ("idle", "mixed", "allocated", "completing", "planned")


@dataclass(frozen=True, slots=True)
class Member:
    """One node in one partition."""

    node: str
    partition: str
    is_default_partition: bool
    takes_jobs: bool
    has_gpus: bool
    """Whether Slurm manages them."""
    state: str = ""


def parse(text: str) -> list[Member]:
    return [_member(line) for line in text.splitlines() if line.strip()]


def has_pmix(mpi_plugins: str) -> bool:
    """From both streams of `srun --mpi=list`. Older versions put `srun: ` before each name."""
    return re.search(r"^(?:srun:)?\s*pmix\s*$", mpi_plugins, re.MULTILINE) is not None


def _member(line: str) -> Member:
    cells = line.strip().split("|")
    if len(cells) != 5:
        raise Unreadable(f"sinfo gives a node as {line[:200]!r}")
    node, partition, availability, state, resources = cells
    return Member(
        node,
        partition.removesuffix("*"),
        is_default_partition=partition.endswith("*"),
        takes_jobs=availability == "up" and state.rstrip("+-") in _WORKING_STATES,
        has_gpus=re.search(r"(?:^|,)gpu:", resources) is not None,
        state=state,
    )
