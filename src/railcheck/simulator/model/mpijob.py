"""A Kubeflow MPIJob, from its creation to its end."""

from dataclasses import dataclass, field
from math import inf


@dataclass(slots=True)
class MpiJob:
    name: str
    labels: dict[str, str]
    workers: dict[str, str] = field(default_factory=dict)
    """From pod to node. The node is empty for a pod that fits nowhere."""
    starts: float = inf
    ends: float = inf
    exit_code: int = 0
    log: str = ""

    @property
    def launcher(self) -> str:
        return f"{self.name}-launcher-x7k2p"
