"""What an emulator is given, and what it returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any

from railcheck.simulator.model.datacentre import Model
from railcheck.simulator.model.node import Node
from railcheck.simulator.traffic.contention import Traffic

_MOST_SAMPLES = 12


@dataclass(slots=True)
class Result:
    stdout: str = ""
    stderr: str = ""
    exit_code: int = 0
    duration_s: float = 0.02


def failure(stderr: str, exit_code: int = 1) -> Result:
    return Result(stderr=stderr + "\n", exit_code=exit_code)


def hang(stdout: str = "") -> Result:
    """Ends only at its time limit, or when it is stopped."""
    return Result(stdout, duration_s=inf)


class Exit(Exception):
    """Ends an emulator early, from any depth."""

    def __init__(self, result: Result) -> None:
        self.result = result


Later = Callable[[], Result]
"""A process that is still running. It is asked for its result once its companions have all started,
or, if it is a server, when it is collected."""

Emulator = Callable[["Call"], Result | Later]


@dataclass(slots=True)
class Machinery:
    """What all processes of the cluster share."""

    model: Model
    find: Callable[[Call], Emulator | None]
    traffic: Traffic = field(default_factory=Traffic)
    """The transfers that are running now."""
    listeners: dict[tuple[str, int], Any] = field(default_factory=dict)
    """The state of each server that awaits a client, by node name and TCP port."""
    meetings: dict[str, list[Any]] = field(default_factory=dict)
    """The nodes that have come to each collective without MPI, by its id."""


@dataclass(slots=True)
class Call:
    machinery: Machinery
    node: Node
    argv: tuple[str, ...]
    time: float
    env: Mapping[str, str] = field(default_factory=dict)
    root: bool = False
    stdin: str = ""
    cpus: str = ""
    in_image: bool = False

    @property
    def lacking(self) -> set[str]:
        """The tools that are missing where it runs."""
        return self.node.missing_in_image if self.in_image else self.node.missing_tools

    @property
    def model(self) -> Model:
        return self.machinery.model

    @property
    def program(self) -> str:
        return self.argv[0].rpartition("/")[2]

    @property
    def args(self) -> tuple[str, ...]:
        return self.argv[1:]

    def require_root(self, complaint: str) -> None:
        if not self.root:
            raise Exit(failure(complaint))

    def start(self) -> Result | Later | None:
        """None when the node lacks the program."""
        emulator = self.machinery.find(self)
        try:
            return emulator(self) if emulator else None
        except Exit as stop:
            return stop.result

    def spawn(self, argv: tuple[str, ...], **changes: Any) -> Result | None:
        """Run a child to its end. `changes` replace fields of this call, such as `node` or `env`."""
        process = replace(self, argv=argv, **changes).start()
        return process() if callable(process) else process


def sample_times(start: float, end: float, interval_s: float) -> list[float]:
    """When a command that repeats runs. A long span gets fewer, so that a soak costs no more than a burst."""
    step = max(interval_s, (end - start) / _MOST_SAMPLES, 1e-3)
    return [start + step * number for number in range(max(1, int((end - start) / step)))]
