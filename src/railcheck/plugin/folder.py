"""The run's folder."""

import itertools
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import pytest


def claim_folder(given: Path | None, cluster: str, started: datetime) -> Path:
    """Make the folder. An earlier run's is never written to."""
    try:
        if given is None:
            return _new_folder(f"{started:%Y%m%dT%H%M%SZ}-{re.sub(r'[^A-Za-z0-9._-]+', '-', cluster)[:80]}")
        given.mkdir(parents=True, exist_ok=True)
        if any(given.iterdir()):
            raise pytest.UsageError(f"--report-dir: {given} is not empty, and a run never overwrites another")
    except OSError as error:
        raise pytest.UsageError(f"cannot make the run's folder {error.filename}: {error.strerror}") from None
    return given.resolve()


def discard_reports(folder: Path) -> None:
    """Of a run that broke. Half-written, they could pass for good news. The evidence stays."""
    for name in "index.html", "results.json":
        with suppress(OSError):
            (folder / name).unlink()


def _new_folder(name: str) -> Path:
    Path("reports").mkdir(exist_ok=True)
    for suffix in itertools.chain([""], (f"-{number}" for number in itertools.count(2))):
        folder = Path("reports", name + suffix)
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return folder.resolve()
    raise AssertionError("unreachable")
