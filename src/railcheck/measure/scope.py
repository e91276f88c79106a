from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, slots=True)
class Scope:
    """The options that decide who is measured with whom. Nodes are in the inventory's order."""

    nodes: tuple[str, ...]
    partners: tuple[str, ...] = ()
    pairing: Literal["ring", "all"] = "ring"
    soak_s: int | None = None
    load_busy_nodes: bool = False
    own_job_id: str | None = None
    """The Slurm allocation that the run works in, which does not make a node busy."""
    seats: tuple[str, ...] = ()
    """The order in which nodes partner each other. One that is excluded or dropped leaves its seat empty,
    so that the others keep their partners and their measurements. Empty in a run of format 1."""
    idle: bool = False
    """A node that is in use is left alone, and does not make the run incomplete."""
    left_alone: dict[str, str] = field(default_factory=dict, hash=False)
    """Under `idle`: the reason, by node."""

    @property
    def loadable(self) -> tuple[str, ...]:
        return self.nodes + self.partners
