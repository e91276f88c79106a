"""Something that makes transfers slow, late or stuck."""

from dataclasses import dataclass
from typing import Literal

from railcheck.simulator import chance

Direction = Literal["send", "receive", "both"]
Effect = Literal["bandwidth", "gpudirect", "latency", "hang"]


@dataclass(eq=False, slots=True)
class Impairment:
    name: str
    """Makes its dice differ from another impairment's."""
    effect: Effect = "bandwidth"
    factor: float = 0.5
    direction: Direction = "both"
    probability: float = 1.0
    attempts_left: int | None = None
    counters: tuple[str, ...] = ()
    """The port's error counters that rise when it strikes."""
    rail: int | None = None
    """Confines one that lies between two nodes to a rail."""

    def strikes(self, attempt: str) -> bool:
        """Call once per transfer: it uses up one of `attempts_left`."""
        if self.attempts_left is not None:
            if self.attempts_left == 0:
                return False
            self.attempts_left -= 1
        return self.probability >= 1 or chance.uniform(f"{attempt} {self.name}") < self.probability


def combined_factor(impairments: list[Impairment], attempt: str) -> float:
    factor = 1.0
    for impairment in impairments:
        if impairment.strikes(attempt):
            factor *= impairment.factor
    return factor
