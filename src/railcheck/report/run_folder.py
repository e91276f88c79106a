"""Read an earlier run's results."""

import json
from pathlib import Path

from pydantic import ValidationError

from railcheck.report.results import Results
from railcheck.report.text import one_line

_FORMAT = Results.model_fields["format"].default


class RunError(Exception):
    """An earlier run cannot be used. The message says why."""


def results_file(path: Path) -> Path:
    return path / "results.json" if path.is_dir() else path


def read_results(path: Path) -> Results:
    """`path` is a run's folder, or its results.json."""
    try:
        file = results_file(path)
        data = file.read_bytes()
    except FileNotFoundError as error:
        raise RunError(f"{error.filename} does not exist; name a run's folder or its results.json") from None
    except OSError as error:
        raise RunError(f"cannot read {error.filename}: {error.strerror}") from None
    try:
        return Results.model_validate_json(data)
    except ValidationError as error:
        raise RunError(f"{file} {_diagnosis(data, error)}") from None


def _diagnosis(data: bytes, error: ValidationError) -> str:
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        return "is damaged: it is not whole JSON"
    written_as = document.get("format") if isinstance(document, dict) else None
    if not isinstance(written_as, int):
        return "is not a railcheck results file"
    if written_as > _FORMAT:
        return f"has format {written_as}, and this railcheck reads format {_FORMAT}; upgrade railcheck"
    first = error.errors()[0]
    return one_line(f"is damaged at {'.'.join(map(str, first['loc']))}: {first['msg']}")
