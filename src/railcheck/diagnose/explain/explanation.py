"""A pasted log in plain words: what was measured, whether it is valid, and the likely causes."""

import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from railcheck.diagnose.causes import CAUSES
from railcheck.diagnose.explain import nccl, rdma, topology
from railcheck.diagnose.explain.reading import Clue, Reading
from railcheck.tools import Unreadable, signatures

_READERS = (nccl.read, rdma.read_perftest, rdma.read_osu, topology.read)
_FIGURES = (
    "ranks",
    "hosts",
    "rows",
    "size_bytes",
    "busbw",
    "transport",
    "gbps",
    "latency_us",
    "gpus",
    "nics",
)
_WIDTH = 100

# Whose output it is, when there is no result to read.
_TRACES = {
    "mpirun": re.compile(r"mpirun|prterun|Open MPI|\b[OP]RTE\b|UCX  ?(?:WARN|ERROR)"),
    "srun": re.compile(r"srun: |slurmstepd"),
    "nccl-tests": re.compile(r"_perf\b|Test (?:NCCL|CUDA) failure"),
    "nccl": re.compile(r"NCCL WARN"),
    "perftest": re.compile(
        r"ib_(?:write|read|send)_(?:bw|lat)|Infiniband/RoCE device|init the socket connection"
        r"|Couldn't get context|Completion with error at|Connect the HCA's"
    ),
    "osu_bw": re.compile(r"# OSU MPI(?:-CUDA)? Bandwidth"),
    "nvidia-smi-topo": re.compile(r"CPU Affinity"),
}


@dataclass(frozen=True, slots=True)
class Explanation:
    readings: tuple[Reading, ...]
    """One for each tool whose output is in the log. The first is the one that the JSON describes."""
    clues: tuple[Clue, ...]
    harmless: tuple[Clue, ...]

    @property
    def causes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(cause for clue in self.clues for cause in clue.causes))

    def as_json(self) -> dict[str, object]:
        first = self.readings[0] if self.readings else None
        return {
            "tool": first.tool if first else None,
            "valid": first is not None and first.problem is None,
            "causes": list(self.causes),
            **{name: first.figures.get(name) if first else None for name in _FIGURES},
        }

    def as_text(self) -> str:
        # A log's control characters must not reach the terminal.
        return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in self._lines())

    def _lines(self) -> Iterator[str]:
        if not self.readings:
            yield "This holds no output of nccl-tests, perftest, osu_bw, a launcher or `nvidia-smi topo -m`."
            yield ""
        for reading in self.readings:
            verdict = f"not a valid result: {reading.problem}" if reading.problem else "a valid result"
            yield f"{reading.tool}: {verdict}."
            for statement in reading.statements:
                yield from _wrapped(statement, "  - ")
            yield ""
        if self.harmless:
            yield "Messages that did not stop this run:"
            yield from (f"  > {clue.line}" for clue in self.harmless)
            yield ""
        yield "Likely causes:" if self.clues else "No known fault shows in this log. Speed is not judged."
        yield from self._cause_lines()

    def _cause_lines(self) -> Iterator[str]:
        advised: set[str] = set()
        for clue in self.clues:
            yield ""
            yield from _wrapped(clue.meaning, "  ")
            if clue.line:
                yield f"  > {clue.line}"
            for cause_id in clue.causes:
                words = f"{cause_id}: see above." if cause_id in advised else _advice(cause_id)
                yield from _wrapped(words, "    - ")
                advised.add(cause_id)


def explain(text: str) -> Explanation:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\xa0", " ")
    readings = _readings(text)
    quoted = [Clue(m.signature.meaning, m.signature.causes, m.line) for m in signatures.match(text)]
    named = {clue.causes[0] for clue in quoted}
    derived = [clue for reading in readings for clue in reading.clues if clue.causes[0] not in named]
    ruled_out = {cause for reading in readings for cause in reading.ruled_out}
    return Explanation(
        readings=readings,
        clues=tuple(clue for clue in quoted + derived if clue.causes[0] not in ruled_out),
        harmless=tuple(clue for clue in quoted if clue.causes[0] in ruled_out),
    )


def _readings(text: str) -> tuple[Reading, ...]:
    readings = []
    for read in _READERS:
        with suppress(Unreadable):
            readings.append(read(text))
    if readings:
        return tuple(readings)
    tool = next((tool for tool, trace in _TRACES.items() if trace.search(text)), None)
    return (Reading(tool, "the log holds no table that can be read"),) if tool else ()


def _advice(cause_id: str) -> str:
    cause = CAUSES.get(cause_id)
    return f"{cause_id}: {cause.title}. {cause.advice}" if cause else cause_id


def _wrapped(text: str, lead: str) -> list[str]:
    return textwrap.wrap(
        text, _WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead), break_on_hyphens=False
    )
