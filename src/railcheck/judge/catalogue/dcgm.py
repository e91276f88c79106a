"""NVIDIA's own diagnostic, on all GPUs of a node."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from railcheck.judge.benchmark import Benchmark, OnNode, Task
from railcheck.judge.checking import Failure, NotChecked, note
from railcheck.judge.facts import Node, keys
from railcheck.judge.facts.caching import if_known
from railcheck.judge.records import Attempt
from railcheck.judge.subject import Subject
from railcheck.remote.protocol import Command
from railcheck.tools import dcgmi

_TIME_LIMIT_S = {1: 300, 2: 900, 3: 3600, 4: 4 * 3600}
_USUAL_SHARE_OF_LIMIT = 0.25
_CUDA_NOT_READY = "system not yet initialized"


def with_diagnostic(node: Node, attempt: Attempt) -> Node:
    """The node, with that output as its `nvidia.diagnostic`."""
    record = node.evidence.record
    return Node(
        node.inventory, node.spec, replace(record, outputs=record.outputs | {keys.DCGM: attempt.output})
    )


def _level(task: Task) -> int:
    return task.inventory.document.dcgm_level or 1


def _require_idle_gpus(node: Node) -> None:
    """Even under --load-busy-nodes, as DCGM itself fails a GPU that is in use."""
    if node.gpu_processes:
        raise NotChecked("DCGM was not run, as other processes are using the GPUs", cause="node-busy")


def _read(task: Task, attempt: Attempt) -> float:
    """The level that the node passed."""
    node = with_diagnostic(task.node, attempt)
    if _CUDA_NOT_READY in attempt.output.text and not if_known(lambda: node.nvidia.diagnostic):
        raise NotChecked(f"DCGM cannot start CUDA: {_CUDA_NOT_READY}", cause="cuda-unavailable")
    diagnostic = node.nvidia.diagnostic
    unusable = {gpu.index: refusal for gpu in node.gpus if (refusal := gpu.refusal_of_work)}
    # What fails on such a GPU, or on the node as a whole beside it, is left to that GPU's own check.
    failures = [each for each in diagnostic.failures if not unusable or each.gpu not in {*unusable, None}]
    if of_hardware := [each for each in failures if not each.is_setting]:
        raise _failure(node, of_hardware, "dcgm-failed")
    for refusal in unusable.values():
        raise refusal
    if failures:
        raise _failure(node, failures, "dcgm-setting")
    if unproven := [each for each in diagnostic.unproven if not each.is_usual]:
        # DCGM skips its memory test without ECC.
        cause = "ecc-off" if _lacks_only_ecc(node, unproven) else "dcgm-skipped"
        raise NotChecked(_describe(unproven), cause=cause, at=_only_gpu(node, unproven))
    level = _level(task)
    untested = [str(gpu.index) for gpu in node.gpus if diagnostic.loaded.isdisjoint((gpu.index, None))]
    if level > 1 and untested:
        message = f"DCGM's level {level} ran no test of the hardware on GPU {', '.join(untested)}"
        raise NotChecked(message, cause="dcgm-skipped")
    if usual := dict.fromkeys(each.test for each in diagnostic.unproven):
        note(f"DCGM skipped tests that not every node can run: {', '.join(usual)}")
    return level


def _failure(node: Node, failures: list[dcgmi.Failure], cause: str) -> Failure:
    told = dict.fromkeys(f"DCGM's {failure.test} test failed: {failure.message}" for failure in failures)
    return Failure("; ".join(told), cause=cause, at=_only_gpu(node, failures))


def _only_gpu(node: Node, results: Sequence[dcgmi.Failure | dcgmi.Unproven]) -> Subject | None:
    indices = {result.gpu for result in results}
    return next((gpu.subject for gpu in node.gpus if indices == {gpu.index}), None)


def _lacks_only_ecc(node: Node, unproven: list[dcgmi.Unproven]) -> bool:
    is_off = any(gpu.status.ecc_enabled is False for gpu in node.gpus)
    return is_off and all(
        each.test in ("memory", "GPU Memory") and each.status == "Skip" for each in unproven
    )


def _describe(unproven: list[dcgmi.Unproven]) -> str:
    tests: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for each in unproven:
        tests[each.status][each.test] = None
    told = "; ".join(f"{status} for {', '.join(names)}" for status, names in tests.items())
    reason = next((each.message for each in unproven if each.message), None)
    return f"DCGM gave {told}" + (f": {reason}" if reason else "")


DIAGNOSTIC = Benchmark(
    "dcgm",
    "DCGM level passed",
    "",
    OnNode(retest=False),
    command=lambda task: Command(dcgmi.argv(_level(task)), _TIME_LIMIT_S[_level(task)]),
    read=_read,
    limit=lambda _: None,
    cause="dcgm-failed",
    only=("gpus", "dcgm"),
    tolerance=None,
    in_fleet=False,
    require=_require_idle_gpus,
    settings=lambda document, _: {"level": document.dcgm_level},
    seconds=lambda task: _TIME_LIMIT_S[_level(task)] * _USUAL_SHARE_OF_LIMIT,
)
