"""`dcgmi diag`."""

import json

from railcheck.simulator.commands.call import Call, Result
from railcheck.simulator.commands.options import Options
from railcheck.simulator.model.gpu import Gpu

_DCGMI = Options("-r|--run= -j|--json", exit_code=255)
_LEVEL_SECONDS = {"1": 5, "2": 110, "3": 800, "4": 2400}
_TEST_FAILED = 226


def dcgmi(call: Call) -> Result:
    flags, words = _DCGMI.parse(call.argv)
    if words != ["diag"] or flags.get("-r") not in _LEVEL_SECONDS:
        return Result("Error: Invalid arguments.\n", exit_code=255)
    if error := call.node.cuda_error:
        return Result(json.dumps({"DCGM Diagnostic": {"runtime_error": error[1]}}), exit_code=_TEST_FAILED)
    gpus = call.node.gpus
    test = {
        "name": "software" if flags["-r"] == "1" else "memory",
        "results": [_outcome(index, gpu) for index, gpu in enumerate(gpus)],
    }
    category = {"category": "Deployment" if flags["-r"] == "1" else "Hardware", "tests": [test]}
    return Result(
        json.dumps({"DCGM Diagnostic": {"test_categories": [category]}}, indent=2) + "\n",
        exit_code=_TEST_FAILED if any(gpu.fails_diagnostic for gpu in gpus) else 0,
        duration_s=_LEVEL_SECONDS[flags["-r"]],
    )


def _outcome(index: int, gpu: Gpu) -> dict[str, object]:
    outcome: dict[str, object] = {"entity_group": "GPU", "entity_id": index, "status": "Pass"}
    if gpu.fails_diagnostic:
        outcome |= {
            "status": "Fail",
            "warnings": [{"warning": f"A memory mismatch was detected on GPU {index}"}],
        }
    return outcome
