"""The runs that a run builds on, through --resume and --rejudge."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field


class PastRun(BaseModel):
    name: str
    """Of its folder."""
    kind: Literal["run", "resume", "rejudge"] = "run"
    started: datetime
    verdict: str | None = None
    """None for a run that was killed before it could give one."""
    interrupted: bool = False
    findings: list[str] = Field(default_factory=list)
    changes: list[str] = Field(default_factory=list)
    """In the inventory and on the nodes, since the run before it."""
    loosened: list[str] = Field(default_factory=list)
    """Those of the changes that may have let something pass."""
    measured: int = 0
    """Benchmark attempts."""
    measured_nodes: str = ""


def last_to_measure(history: Sequence[PastRun]) -> int:
    """The place of the run that read the facts. A rejudged run only copies them."""
    return max(place for place, run in enumerate(history) if run.kind != "rejudge")
