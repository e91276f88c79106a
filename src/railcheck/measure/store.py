"""The evidence folder: raw output as it arrives, in checksummed files that are only ever added."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, cast

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from railcheck.judge.records import Attempt, NodeRecord, Phase, Records
from railcheck.measure import format_1
from railcheck.measure.history import PastRun
from railcheck.measure.scope import Scope

SUMS = "SHA256SUMS"
EVIDENCE_FOLDER = "evidence"
HEADER = "run.json"
_RECORD = TypeAdapter(NodeRecord)
_ATTEMPTS = TypeAdapter(list[Attempt])


class EvidenceError(Exception):
    """Stored evidence is missing or was altered."""


class Header(BaseModel):
    """What a later run must know to resume this one, or to judge it again."""

    format: Literal[1, 2] = 2
    scope: Scope
    simulated: bool
    sim_seed: int = 0
    baseline: Path | None = None
    selected: list[str] | None
    """The ids of a partial run's tests."""
    selection: str
    inventory: dict[str, Any]
    run: PastRun | None = None
    """This one, as far as it is known at its start."""
    left_out: list[str] | None = None
    """The ids of the tests that were not selected."""
    uncollected: list[str] = Field(default_factory=list)
    """Test functions that the suites define, or that an earlier run had, and that this run never saw."""
    newer_checks: list[str] = Field(default_factory=list)
    """Test functions that the release which took the evidence did not have."""
    roster: list[str] = Field(default_factory=list)
    """Every node that this run or one before it declared."""
    history: list[PastRun] = Field(default_factory=list)
    """The runs before this one, oldest first."""


class Store:
    def __init__(self, folder: Path, header: Header) -> None:
        self.folder = folder
        self.records = Records()
        self._steps = 0
        self._write(HEADER, header.model_dump_json(indent=1).encode())

    def add_records(self, phase: Phase, records: Mapping[str, NodeRecord], run: int | None = None) -> None:
        step = self._step(phase if run is None else f"{phase}-{run}")
        for name, record in records.items():
            self._write(f"{step}/{name}.json", _RECORD.dump_json(record, indent=0))
            self.records.of_run(run)[phase].setdefault(name, NodeRecord()).merge(record)

    def add_attempts(self, attempts: Sequence[Attempt]) -> None:
        if attempts:
            name = f"{self._step(attempts[0].request.benchmark)}.json"
            self._write(name, _ATTEMPTS.dump_json(list(attempts), indent=0, exclude_defaults=True))
            _index(self.records, attempts)

    def _step(self, what: str) -> str:
        self._steps += 1
        return f"{self._steps:04}-{what}"

    def _write(self, name: str, content: bytes) -> None:
        """A file counts once its sum is listed, so a run that is killed leaves only whole evidence."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        with (self.folder / SUMS).open("a", encoding="utf-8") as sums:
            sums.write(f"{hashlib.sha256(content).hexdigest()}  {name}\n")


def sums_sha256(folder: Path) -> str:
    return hashlib.sha256(_read(folder / SUMS)).hexdigest()


def read_header(folder: Path) -> Header:
    sums = _sums(folder)
    if HEADER not in sums:
        raise EvidenceError(f"{folder / SUMS} does not list {HEADER}")
    try:
        return Header.model_validate_json(_verified(folder, HEADER, sums[HEADER]))
    except ValidationError as error:
        raise EvidenceError(f"{folder / HEADER} is from a newer railcheck; upgrade to read it") from error


def read_records(folder: Path) -> Records:
    records = Records()
    carried: dict[str, NodeRecord] = {}
    is_format_1 = read_header(folder).format == 1
    for name, sha256 in _sums(folder).items():
        content = _verified(folder, name, sha256)
        step, _, file = name.partition("/")
        if file:
            phase, _, run = step.partition("-")[2].partition("-")
            nodes = (
                carried
                if phase == "carried"
                else records.of_run(int(run) if run else None)[cast(Phase, phase)]
            )
            nodes.setdefault(file.removesuffix(".json"), NodeRecord()).merge(_RECORD.validate_json(content))
        elif name != HEADER:
            _index(records, _ATTEMPTS.validate_json(format_1.attempts(content) if is_format_1 else content))
    if is_format_1:
        format_1.migrate(records, carried)
    return records


def _index(records: Records, attempts: Sequence[Attempt]) -> None:
    for attempt in attempts:
        records.attempts.setdefault(attempt.request, []).append(attempt)


def _sums(folder: Path) -> dict[str, str]:
    *whole_lines, _ = _read(folder / SUMS).decode(errors="replace").split("\n")
    return {name: sha256 for sha256, _, name in (line.partition("  ") for line in whole_lines)}


def _verified(folder: Path, name: str, sha256: str) -> bytes:
    content = _read(folder / name)
    if hashlib.sha256(content).hexdigest() != sha256:
        raise EvidenceError(f"{folder / name} was altered: it does not match its checksum")
    return content


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise EvidenceError(f"{path} is missing or unreadable: {error.strerror}") from error
