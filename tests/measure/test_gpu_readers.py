"""What the loads printed on a real H100, read and judged as in a run."""

from dataclasses import replace

import pytest
from support.node_samples import capture
from support.rehearsal import rehearse, write_inventory

from railcheck.judge.catalogue import gpu
from railcheck.judge.records import Attempt, Request
from railcheck.remote.protocol import Output


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    rehearsal = rehearse(write_inventory(tmp_path_factory.mktemp("gpu"), 2), series=())

    def judge(benchmark, text):
        task = rehearsal.judged.task(Request(benchmark.name, ("gpu01",), gpu=0))
        text = text.replace("GPU-00000000-0000-0000-0000-000000000000", task.gpu.status.uuid)
        output = Output(("python3",), 0, text)
        result = rehearsal.read(Attempt(task.request, "scheduled", 1, {"job": ("gpu01", output)}))
        return result, benchmark.limit(replace(task, method=result.method))

    return judge


@pytest.mark.parametrize(
    ("benchmark", "name", "value"),
    [
        (gpu.BURN, "burn", 689.1),
        (gpu.HBM, "hbm", 3000),
        (gpu.HOST_TO_GPU, "host-to-gpu", 54.3),
        (gpu.GPU_TO_HOST, "gpu-to-host", 54.5),
    ],
)
def test_the_healthy_gpu_is_above_its_floors(judge, benchmark, name, value):
    result, floor = judge(benchmark, capture(f"gpu/load-{name}.txt"))
    assert (result.problem, result.faults, result.hindrance) == (None, (), None)
    assert result.value == pytest.approx(value, abs=0.1)
    assert floor.value < result.value


@pytest.mark.parametrize(
    ("benchmark", "name", "cause", "place"),
    [
        (gpu.PATTERNS, "memory", "hbm-errors", "first in byte 0x901afc2c8 of the buffer; 23 more"),
        (gpu.BURN, "cublas", "gpu-corruption", "9 more"),
        (gpu.BURN, "own-kernel", "gpu-corruption", "9 more"),
    ],
)
def test_flipped_bits_are_faults(judge, benchmark, name, cause, place):
    [fault] = judge(benchmark, capture(f"gpu/load-flipped-{name}.txt"))[0].faults
    assert fault.cause == cause
    assert place in fault.message


def test_a_report_that_lacks_any_one_line_gives_no_value(judge):
    lines = capture("gpu/load-hbm.txt").splitlines(keepends=True)
    needed = [line for line in lines if '"ready"' not in line and '"load"' not in line]
    values = [judge(gpu.HBM, "".join([*needed[:n], *needed[n + 1 :]]))[0].value for n in range(len(needed))]
    assert values == [None] * 5
