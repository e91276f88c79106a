"""A benchmark that did not measure what was meant has no value, whatever number it printed."""

import re
from dataclasses import replace

import pytest
from support.rehearsal import rehearse, write_inventory


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return rehearse(write_inventory(tmp_path_factory.mktemp("validity"), nodes=2), series=("write", "pair"))


def edited(run, benchmark, role, stream, pattern, replacement):
    attempt = next(each for each in run.attempts if each.request.benchmark == benchmark)
    assert run.judged.result(attempt).value
    node, output = attempt.outputs[role]
    text, count = re.subn(pattern, replacement, getattr(output, stream))
    assert count
    return replace(attempt, outputs=attempt.outputs | {role: (node, replace(output, **{stream: text}))})


@pytest.mark.parametrize(
    ("role", "pattern", "replacement", "said"),
    [
        ("client", "mlx5_0", "mlx5_1", "used the device mlx5_1 on gpu01, not mlx5_0"),
        ("server", "mlx5_0", "mlx5_1", "used the device mlx5_1 on gpu02, not mlx5_0"),
        ("client", r"(remote address.*QPN 0x)\w+", r"\g<1>beef", "reached another server"),
        ("client", r"4096\[B\]", "1024[B]", "ran at an RDMA MTU of 1024, not 4096"),
        ("client", "1048576", "65536", "ended at 65536 bytes, not 1048576"),
        ("client", "RDMA_Write", "RDMA_Read", "ran another test"),
        ("client", r"\d\s+-+\s*\Z", "", "ended without a whole result table"),
        ("server", r"(?s).+", "", "ended without a whole result table"),
    ],
)
def test_perftest(run, role, pattern, replacement, said):
    attempt = edited(run, "write", role, "stdout", pattern, replacement)
    result = run.read(attempt)
    assert result.value is None
    assert said in result.problem.message


@pytest.mark.parametrize(
    ("stream", "pattern", "replacement", "cause"),
    [
        ("stdout", r"#\s+Rank\s+15 .*\n", "", "benchmark-invalid"),
        ("stdout", "gpu02", "gpu09", "benchmark-invalid"),
        ("stdout", r"\n\s*4294967296 .*", "", "benchmark-invalid"),
        ("stdout", r"Out of bounds values : 0 OK", "Out of bounds values : 3 FAILED", "nccl-wrong-values"),
        ("stdout", r"(?s)# Out of bounds.*", "", "benchmark-failed"),
        ("stderr", r"(?s).+", "", "benchmark-invalid"),
        ("stderr", r"gpu02:.*\n?", "", "benchmark-invalid"),
        ("stderr", r"Using network IB\w*", "Using network Socket", "socket-fallback"),
        ("stderr", r"\[1\]mlx5_1:1/\w+", "", "nccl-hca-unused"),
        ("stderr", r"(\[1\]mlx5_1:1/\w+)", r"\1 [2]mlx5_10:1/RoCE", "storage-nic-selected"),
        ("stderr", "/GDRDMA", "", "peermem-missing"),
    ],
)
def test_nccl(run, stream, pattern, replacement, cause):
    attempt = edited(run, "all_reduce", "job", stream, pattern, replacement)
    result = run.read(attempt)
    assert (result.value, result.problem.cause) == (None, cause)


def test_ring_is_forced_between_nodes_and_the_sites_run_is_left_alone(tmp_path):
    nccl = {"bin_dir": "/opt/nccl-tests/build", "env": {"NCCL_IB_SL": "3"}}
    inventory = write_inventory(tmp_path, nodes=2, fabric={"traffic_class": 106}, nccl=nccl)
    run = rehearse(inventory, series=("node", "pair", "site_all_reduce"))
    lines = {
        (a.request.benchmark, len(a.request.nodes)): a.outputs["job"][1].command_line for a in run.attempts
    }
    forced = ("NCCL_ALGO=Ring", "NCCL_IB_HCA==mlx5_0:1,mlx5_1:1", "NCCL_IB_TC=106")
    assert all(setting in lines["all_reduce", 2] for setting in forced)
    assert [setting for setting in forced if setting in lines["all_reduce", 1]] == [forced[1]]
    assert not any(setting in lines["site_all_reduce", 2] for setting in forced)
    assert all("NCCL_IB_SL=3" in line for line in lines.values())
