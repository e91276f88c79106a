"""The evidence folder: raw output as it arrives, in checksummed files that are only ever added."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, cast

from pydantic import BaseModel, TypeAdapter, ValidationError

from railcheck.judge.records import Attempt, NodeRecord, Phase, Records
from railcheck.measure.scope import Scope

SUMS = "SHA256SUMS"
_HEADER = "run.json"
_RECORD = TypeAdapter(NodeRecord)
_ATTEMPTS = TypeAdapter(list[Attempt])


class EvidenceError(Exception):
    """Stored evidence is missing or was altered."""


class Header(BaseModel):
    """What a later run must know to resume this one, or to judge it again."""

    format: Literal[1] = 1
    scope: Scope
    simulated: bool
    sim_seed: int = 0
    baseline: Path | None = None
    selected: list[str] | None
    """The ids of a partial run's tests."""
    selection: str
    inventory: dict[str, Any]


class Store:
    def __init__(self, folder: Path, header: Header) -> None:
        self.folder = folder
        self.records = Records()
        self._steps = 0
        self._write(_HEADER, header.model_dump_json(indent=1).encode())

    def add_records(self, phase: Phase, records: Mapping[str, NodeRecord]) -> None:
        step = self._step(phase)
        for name, record in records.items():
            self._write(f"{step}/{name}.json", _RECORD.dump_json(record, indent=0))
            self.records.nodes[phase].setdefault(name, NodeRecord()).merge(record)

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
    if _HEADER not in sums:
        raise EvidenceError(f"{folder / SUMS} does not list {_HEADER}")
    try:
        return Header.model_validate_json(_verified(folder, _HEADER, sums[_HEADER]))
    except ValidationError as error:
        raise EvidenceError(f"{folder / _HEADER} is from a newer railcheck; upgrade to read it") from error


def read_records(folder: Path) -> Records:
    records = Records()
    for name, sha256 in _sums(folder).items():
        content = _verified(folder, name, sha256)
        step, _, file = name.partition("/")
        if file:
            nodes = records.nodes[cast(Phase, step.partition("-")[2])]
            nodes.setdefault(file.removesuffix(".json"), NodeRecord()).merge(_RECORD.validate_json(content))
        elif name != _HEADER:
            _index(records, _ATTEMPTS.validate_json(content))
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
