"""What a pasted log shows: why the run failed, what was measured, and the likely causes."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

from railcheck.diagnose.explain import kernel, messages, nccl, rdma, speed, topology
from railcheck.diagnose.explain.reading import Clue, Reading
from railcheck.diagnose.explain.speed import Speed
from railcheck.inventory.model import Inventory
from railcheck.tools import Unreadable, rank_labels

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
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}m")
_NO_TABLE = Clue("No result and no error follows. Unless the log was cut, the run hung or is still waiting.")

# Whose output it is, when there is no result to read.
_TRACES = {
    "mpirun": re.compile(r"mpirun|prterun|Open MPI|\b[OP]RTE\b|UCX  ?(?:WARN|ERROR)"),
    "srun": re.compile(r"srun: |slurmstepd|using \"srun\""),
    "nccl-tests": re.compile(r"_perf\b|Test (?:NCCL|CUDA) failure"),
    "nccl": re.compile(r"NCCL WARN"),
    "perftest": re.compile(
        r"ib_(?:write|read|send)_(?:bw|lat)|Infiniband/RoCE device|init the socket connection"
        r"|Couldn't get context|Completion with error at|Connect the HCA's"
        r"|Couldn't create IB resources|Unable to create QP|Waiting for client to connect"
        r"|Parser function exited"
        r"|Couldn't allocate MR|Failed to modify QP \d|ethernet_read_(?:keys|data)"
    ),
    "osu_bw": re.compile(r"# OSU MPI(?:-CUDA)? Bandwidth"),
    "nvidia-smi-topo": re.compile(r"CPU Affinity"),
}


@dataclass(frozen=True, slots=True)
class Explanation:
    readings: tuple[Reading, ...]
    """One for each tool whose output is in the log. The first is the one that the JSON describes."""
    errors: tuple[Clue, ...]
    """Why the run failed, the first fatal line first."""
    certain: bool
    """The first error is a known fatal one, and not an echo or an unlisted message."""
    ended: bool
    """A message says for certain that the run failed."""
    lead_up: tuple[str, ...]
    """The lines just before the first error, which may say more than an unknown one does."""
    stall: Clue | None
    """Set when the output stops early, and no error says why."""
    speed: Speed | None
    faults: tuple[Clue, ...]
    harmless: tuple[Clue, ...]

    @property
    def causes(self) -> tuple[str, ...]:
        clues = (*self.errors, *self.faults, self.stall, self.speed and self.speed.clue)
        return tuple(dict.fromkeys(cause for clue in clues if clue for cause in clue.causes))

    def as_json(self) -> dict[str, object]:
        first = self.readings[0] if self.readings else None
        return {
            "tool": first.tool if first else None,
            "valid": first is not None and first.problem is None,
            "causes": list(self.causes),
            "first_error": self.errors[0].line if self.errors else None,
            "speed": self.speed and self.speed.as_json(),
            **{name: first.figures.get(name) if first else None for name in _FIGURES},
        }


def explain(text: str, inventory: Inventory | None = None) -> Explanation:
    """With an inventory, the speed is judged too."""
    text = re.sub(r"\r\n?", "\n", _COLOUR.sub("", text.removeprefix("\ufeff").replace("\xa0", " ")))
    readings = _readings(rank_labels.strip(text))
    finished_at = max((reading.finished_at for reading in readings), default=0)
    said = messages.read(text, finished_at)
    if events := kernel.read(text):
        said.errors[:0] = events.fatal  # A GPU's hardware error is why the job on it failed.
    # Prose around a topology table, or after a finished run, is no place to guess at errors.
    in_doubt = not finished_at and (not readings or any(reading.stall for reading in readings))
    if in_doubt and not said.errors and (suspect := messages.any_error(text)):
        said.errors.append(suspect)
    stall = next((reading.stall for reading in readings if reading.stall), None)
    if said.errors or finished_at:
        stall = None

    ruled_out = {cause for reading in readings for cause in reading.ruled_out}
    named = {clue.causes[0] for clue in said.errors + said.faults}
    faults = [clue for clue in said.faults if clue.causes[0] not in ruled_out]
    faults += [c for reading in readings for c in reading.clues if c.causes[0] not in named | ruled_out]
    harmless = [clue for clue in said.faults if clue.causes[0] in ruled_out]
    for clue in said.warnings:
        explains = clue.causes and in_doubt and not said.errors
        (faults if explains else harmless).append(clue)

    errors = tuple(said.errors)
    if events:
        readings += (events.reading,)
        faults += events.reading.clues
        harmless += events.harmless
    return Explanation(
        readings=readings,
        errors=errors,
        certain=said.certain or bool(events and events.fatal),
        ended=said.ended,
        lead_up=_lead_up(text, errors[0].number) if errors else (),
        stall=stall,
        speed=speed.judge(next(iter(readings), None), inventory) if inventory else None,
        faults=tuple(faults),
        harmless=tuple(replace(clue, causes=()) for clue in harmless),
    )


def _readings(text: str) -> tuple[Reading, ...]:
    readings = []
    for read in _READERS:
        with suppress(Unreadable):
            readings.append(read(text))
    if readings:
        return tuple(readings)
    job = "\n".join(line for line in text.split("\n") if not kernel.is_system_line(line))
    tool = next((tool for tool, trace in _TRACES.items() if trace.search(job)), None)
    stall = None if tool == "nvidia-smi-topo" else _NO_TABLE
    return (Reading(tool, "the log holds no table that can be read", stall=stall),) if tool else ()


def _lead_up(text: str, number: int) -> tuple[str, ...]:
    lines = text.split("\n")[max(0, number - 6) : number - 1]
    worded = [
        line.strip()[:300] for line in lines if re.search(r"[a-z]{3}", line) and "NCCL INFO" not in line
    ]
    return tuple(line for line in worded if not line.startswith("#"))[-2:]
