from dataclasses import dataclass
from typing import Any, Literal

from railcheck.diagnose.results import Kind, PartType
from railcheck.judge.facts import reads
from railcheck.judge.facts.read import Read

Effect = Literal["rdma", "gpudirect", "nccl"]
"""Host-memory transfers; transfers from GPU memory; collectives."""

EVERYTHING: tuple[Effect, ...] = ("rdma", "gpudirect", "nccl")
GPU_TRAFFIC: tuple[Effect, ...] = ("gpudirect", "nccl")
NCCL: tuple[Effect, ...] = ("nccl",)


@dataclass(frozen=True, slots=True)
class Cause:
    title: str
    kind: Kind
    part: PartType
    """What a technician would look at first."""
    advice: str
    breaks: tuple[Effect, ...] = ()
    """Benchmarks whose failure on the same port or node this cause is enough to explain."""
    commands: tuple[str, ...] = ()
    """Printed and never run. `wording` fills in their fields, such as {pci}, {netdev} and {gpu}."""
    shown_by: tuple[Read[Any], ...] = (reads.NVIDIA_SMI, reads.NVLINK)
    """For the bundle of a whole node."""
