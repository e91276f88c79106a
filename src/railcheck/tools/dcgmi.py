"""dcgmi diag, of DCGM 3 and 4: NVIDIA's own GPU diagnostic."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from railcheck.tools import Argv, Unreadable
from railcheck.tools.shape import known_shape

# A healthy node skips these: they need a package of their own or root, or only some GPUs have them.
_OPTIONAL = frozenset({
    "eud", "eud_test", "cpu_eud", "cpu_eud_test", "rist", "nvbandwidth", "nccl_tests", "pulse_test",
    "sm_stress", "context_create", "cuda_toolkit_library", "persistence_mode", "inforom", "fabric_manager",
})  # fmt: skip

# Failures that lie in the node's software or settings, by DCGM's error id.
_SETTINGS = {
    18: "no access to a file",
    20: "the device files do not match the GPUs",
    21: "a bad parameter",
    22: "a library cannot be opened",
    23: "a driver on the deny list",
    24: "a bad NVML library",
    25: "graphics processes",
    26: "no connection to the host engine",
    28: "CUDA's environment variables",
    29: "persistence mode",
    55: "ECC is off",
    61: "a change of ECC mode is pending",
    72: "a lowered power limit",
    74: "the GPU's operation mode",
    89: "the permissions of EUD",
    90: "EUD without root",
    96: "a file cannot be created",
    108: "Fabric Manager has not started",
    124: "the permissions of a program",
}
# Early DCGM 3 gives no ids, but has a test for each of these.
_SETTING_TESTS = frozenset({
    "denylist", "nvml_library", "cuda_main_library", "permissions_and_os_blocks", "persistence_mode",
    "environment_variables", "graphics_processes",
})  # fmt: skip


@dataclass(frozen=True, slots=True)
class Failure:
    test: str
    gpu: int | None
    """None for a failure of the node as a whole."""
    message: str
    is_setting: bool = False


@dataclass(frozen=True, slots=True)
class Unproven:
    """A result that is neither Pass nor Fail: Skip, Not Run, Warn, or a word that we have not met."""

    test: str
    gpu: int | None
    status: str
    message: str

    @property
    def is_usual(self) -> bool:
        return self.status in ("Skip", "Not Run") and _plain(self.test) in _OPTIONAL


@dataclass(frozen=True, slots=True)
class Diagnostic:
    passed: tuple[str, ...]
    """The tests that passed on some GPU and failed on none."""
    failures: tuple[Failure, ...]
    unproven: tuple[Unproven, ...] = ()
    loaded: frozenset[int | None] = field(default=frozenset(), compare=False)
    """The GPUs that passed a test beyond those of the software. None where a result names no GPU."""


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
    unproven: list[Unproven] = []
    loaded: set[int | None] = set()
    for category in top.get("test_categories") or ():
        for test in category["tests"]:
            name, summary = test["name"], [test["test_summary"]] if test.get("test_summary") else []
            results = test.get("results") or summary
            # The summary repeats the GPUs' failures, but alone carries those that belong to no GPU.
            found = list(_failures(name, results)) or list(_failures(name, summary))
            failures += found
            unproven += _unproven(name, results or [{"status": "Not Run"}])
            good = [gpu for result in results if result["status"] == "Pass" for gpu in _gpus(result)]
            passed += [name] if good and not found else []
            loaded.update(good if category.get("category") != "Deployment" else ())
    if not failures and (error := top.get("runtime_error") or document.get("runtime_error")):
        raise Unreadable(f"dcgmi could not run its tests: {error}")
    if not failures and not passed:
        raise Unreadable("dcgmi passed no test and failed none")
    return Diagnostic(tuple(passed), tuple(failures), tuple(unproven), frozenset(loaded))


def _failures(test: str, results: list[dict[str, Any]]) -> Iterator[Failure]:
    for result in results:
        if result["status"] == "Fail":
            warnings = result.get("warnings")
            ids = [each.get("error_id") for each in warnings or () if isinstance(each, dict)]
            is_setting = _plain(test) in _SETTING_TESTS or (bool(ids) and set(ids) <= _SETTINGS.keys())
            yield from (Failure(test, gpu, _message(warnings), is_setting) for gpu in _gpus(result))


def _unproven(test: str, results: list[dict[str, Any]]) -> Iterator[Unproven]:
    for result in results:
        if result["status"] not in ("Pass", "Fail"):
            message = _message(result.get("warnings") or result.get("info"))
            yield from (Unproven(test, gpu, str(result["status"]), message) for gpu in _gpus(result))


def _plain(test: str) -> str:
    """DCGM 3's `Pulse Test` is DCGM 4's `pulse_test`."""
    return test.lower().replace(" ", "_")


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
