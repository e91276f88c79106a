"""`dcgmi diag`, as DCGM 3 or DCGM 4 prints it."""

import json
from typing import NamedTuple

from railcheck.simulator import chance
from railcheck.simulator.commands.call import Call, Result
from railcheck.simulator.commands.options import Options
from railcheck.simulator.model.gpu import Gpu

_DCGMI = Options("-r|--run= -j|--json", exit_code=255)
_LEVEL_SECONDS = {"1": 5, "2": 110, "3": 800, "4": 2400}
_TEST_FAILED = 226
_PERSISTENCE_ERROR, _MISMATCH_ERROR = 29, 58


class _Test(NamedTuple):
    level: int
    category: str
    name: str
    old_name: str
    """In DCGM 3."""
    installed: bool = True


_SOFTWARE = _Test(1, "Deployment", "software", "Software")
_MEMORY = _Test(2, "Hardware", "memory", "GPU Memory")
_TESTS = (
    _SOFTWARE,
    _MEMORY,
    _Test(3, "Hardware", "diagnostic", "Diagnostic"),
    _Test(3, "Hardware", "eud", "EUD Test", installed=False),
    _Test(4, "Hardware", "memtest", "Memtest"),
    _Test(4, "Hardware", "pulse_test", "Pulse Test", installed=False),
    _Test(2, "Integration", "pcie", "PCIe"),
    _Test(3, "Stress", "memory_bandwidth", "Memory Bandwidth"),
    _Test(3, "Stress", "targeted_stress", "Targeted Stress"),
    _Test(3, "Stress", "targeted_power", "Targeted Power"),
)


def dcgmi(call: Call) -> Result:
    flags, words = _DCGMI.parse(call.argv)
    if words != ["diag"] or flags.get("-r") not in _LEVEL_SECONDS:
        return Result("Error: Invalid arguments.\n", exit_code=255)
    is_old, level = chance.bits(f"DCGM of {call.node.name}", 2) == 0, int(flags["-r"])
    top = "DCGM GPU Diagnostic" if is_old else "DCGM Diagnostic"
    if error := call.node.cuda_error:
        return Result(json.dumps({top: {"runtime_error": error[1]}}), exit_code=_TEST_FAILED)
    categories: dict[str, list[object]] = {}
    failed = False
    for test in (test for test in _TESTS if test.level <= level):
        results = [
            ({"gpu_id": str(index)} if is_old else {"entity_group": "GPU", "entity_id": index})
            | _outcome(test, level, index, gpu)
            for index, gpu in enumerate(call.node.gpus)
        ]
        statuses = {result["status"] for result in results}
        failed |= "Fail" in statuses
        worst = next(status for status in ("Fail", "Pass", "Skip") if status in statuses)
        entry = {"name": test.old_name} if is_old else {"name": test.name, "test_summary": {"status": worst}}
        categories.setdefault(test.category, []).append({**entry, "results": results})
    listed = [{"category": category, "tests": tests} for category, tests in categories.items()]
    return Result(
        json.dumps({top: {"test_categories": listed}}, indent="\t") + "\n",
        exit_code=_TEST_FAILED if failed else 0,
        duration_s=_LEVEL_SECONDS[flags["-r"]],
    )


def _outcome(test: _Test, level: int, index: int, gpu: Gpu) -> dict[str, object]:
    if test is _SOFTWARE and not gpu.persistent:
        return _failure(_PERSISTENCE_ERROR, f"Persistence mode for GPU {index} is disabled.")
    if gpu.fails_diagnostic and test is (_SOFTWARE if level == 1 else _MEMORY):
        return _failure(_MISMATCH_ERROR, f"A memory mismatch was detected on GPU {index}")
    is_allowed = test is _SOFTWARE or (gpu.known_to_dcgm and (gpu.ecc or test is not _MEMORY))
    return {"status": "Pass" if test.installed and is_allowed else "Skip"}


def _failure(error_id: int, warning: str) -> dict[str, object]:
    return {"status": "Fail", "warnings": [{"error_id": error_id, "warning": warning}]}
