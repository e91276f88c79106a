"""dcgmi diag, of DCGM 3 and 4: NVIDIA's own GPU diagnostic."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from railcheck.tools import Argv, Unreadable
from railcheck.tools.shape import known_shape

_STATUSES = frozenset({"Pass", "Fail", "Warn", "Skip", "Not Run"})


@dataclass(frozen=True, slots=True)
class Failure:
    test: str
    gpu: int | None
    """None for a failure of the node as a whole."""
    message: str


@dataclass(frozen=True, slots=True)
class Diagnostic:
    passed: tuple[str, ...]
    """The tests that passed on some GPU and failed on none."""
    failures: tuple[Failure, ...]


def argv(level: int) -> Argv:
    return ("dcgmi", "diag", "-r", str(level), "-j")


@known_shape("dcgmi diag")
def parse(text: str) -> Diagnostic:
    """A run that found no fault but broke off, or only skipped, has proved nothing and is Unreadable."""
    if "{" not in text:
        raise Unreadable(f"dcgmi printed no result: {text.strip()[:200]!r}")
    document, _ = json.JSONDecoder().raw_decode(text, text.index("{"))
    top = document.get("DCGM Diagnostic") or document["DCGM GPU Diagnostic"]
    passed: list[str] = []
    failures: list[Failure] = []
    for test in (test for category in top.get("test_categories") or () for test in category["tests"]):
        results, summary = test.get("results", []), test.get("test_summary")
        # The summary repeats the GPUs' failures, but alone carries those that belong to no GPU.
        found = list(_failures(test["name"], results)) or list(
            _failures(test["name"], [summary] if summary else [])
        )
        failures += found
        if not found and any(result["status"] == "Pass" for result in results):
            passed.append(test["name"])
    if not failures and (error := top.get("runtime_error") or document.get("runtime_error")):
        raise Unreadable(f"dcgmi could not run its tests: {error}")
    if not failures and not passed:
        raise Unreadable("dcgmi passed no test and failed none")
    return Diagnostic(tuple(passed), tuple(failures))


def _failures(test: str, results: list[dict[str, Any]]) -> Iterator[Failure]:
    for result in results:
        if result["status"] not in _STATUSES:
            raise Unreadable(f"dcgmi gives {test} the status {result['status']!r}")
        if result["status"] == "Fail":
            message = _message(result.get("warnings"))
            yield from (Failure(test, gpu, message) for gpu in _gpus(result))


def _gpus(result: dict[str, Any]) -> list[int | None]:
    if result.get("entity_group") == "GPU":
        return [int(result["entity_id"])]
    # DCGM 3 gives one number, a list, or a string of them.
    gpus = re.findall(r"\d+", str(result.get("gpu_id", result.get("gpu_ids"))))
    return [int(gpu) for gpu in gpus] if gpus else [None]


def _message(warnings: Any) -> str:
    if isinstance(warnings, list):
        return " ".join(map(_message, warnings))
    if isinstance(warnings, dict):
        return _message(warnings.get("warning") or warnings.get("warnings"))
    return str(warnings or "")
