"""`explain --inventory`: the speed in a log against a run's limits."""

import json
from pathlib import Path

import pytest
from support.shared import CHECKOUT, shared_file
from test_explain import run

from railcheck.diagnose.explain.explanation import explain
from railcheck.inventory.load import load

INVENTORY = CHECKOUT / "inventories/infiniband.yaml"
CAPTURES = Path(__file__).parent / "captures/soft-roce"


def log(busbw, *, hosts=4, gpus=8, size=2**34, collective="all_reduce", factor=1.9):
    ranks = [
        f"# Rank {n} Group 0 Pid 1 on pod{n // gpus} device {n % gpus} [0x1b] H100"
        for n in range(hosts * gpus)
    ]
    group = f"1000 {busbw / factor:.2f} {busbw} 0"
    return "\n".join(
        [
            f"# Collective test starting: {collective}_perf" if collective else "#",
            *ranks,
            "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong",
            f"{size} {size // 4} float sum -1 {group} {group}",
            "# Out of bounds values : 0 OK",
            "# Avg bus bandwidth : 94.9049\n",
        ]
    )


def speed(text):
    return explain(text, load(INVENTORY)).as_json()["speed"]


@pytest.mark.parametrize(
    ("text", "verdict", "limit"),
    [
        (log(365), "good", 320),
        (log(320), "good", 320),
        (log(319.9), "slow", 320),
        (log(295, collective=None), "slow", 320),
        (log(365, size=2**27), "good", 320),
        (log(480, hosts=1), "good", 430),
        (log(400, hosts=1), "slow", 430),
    ],
    ids=range(7),
)
def test_nccl_against_a_runs_limit(text, verdict, limit):
    answer = speed(text)
    assert (answer["verdict"], answer["limit"], answer["unit"]) == (verdict, limit, "GB/s")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (log(200, size=2**27), "128 MiB is too small"),
        (log(45, gpus=1), "whole nodes of 8 GPUs"),
        (log(40, collective="sendrecv"), "no limit for sendrecv"),
        (log(50, collective=None, factor=0.97), "does not name a benchmark"),
        (log(300, hosts=1, collective="all_gather"), "only all_reduce"),
        (log(365).replace("0 OK", "3 FAILED"), "no valid result"),
        ((CAPTURES / "write-bw-duration.txt").read_text(), "not one of the inventory's rails"),
    ],
    ids=range(7),
)
def test_a_figure_that_no_limit_fits(text, reason):
    answer = speed(text)
    assert answer["verdict"] == "not_judged"
    assert reason in answer["reason"]


def test_perftest_against_its_rails_rate():
    text = (CAPTURES / "write-bw-duration.txt").read_text()
    text = text.replace("rxe0", "mlx5_0")
    one_way = speed(text)
    assert (one_way["verdict"], one_way["limit"], one_way["unit"]) == ("slow", 360, "Gb/s")
    both = speed(text.replace("RDMA_Write BW", "RDMA_Write Bidirectional BW"))
    assert both["value"] == pytest.approx(one_way["value"] / 2)


def test_the_rings_limit_is_qualified_unless_a_ring_was_forced():
    assert "NCCL_ALGO=Ring to decide" in speed(log(295))["reason"]
    assert "to decide" not in speed("mpirun -x NCCL_ALGO=Ring\n" + log(295))["reason"]


def test_the_operator_learns_whether_295_is_good():
    result = run(shared_file("field-reports/mpijob-example.txt"), "--inventory", INVENTORY)
    text = " ".join(result.stdout.split())
    assert result.exit_code == 0
    assert "295.38 GB/s is below the limit of 320 GB/s (80% of the rails' 400 GB/s" in text
    assert "295 to 387 GB/s" in text


def test_the_command_names_a_cause_for_a_slow_run():
    result = run("-", "--json", "--inventory", INVENTORY, stdin=log(200))
    assert (result.exit_code, json.loads(result.stdout)["causes"]) == (0, ["nccl-group-slow"])


def test_a_bad_inventory_is_refused(tmp_path):
    result = run("-", "--inventory", tmp_path / "none.yaml", stdin=log(365))
    assert result.exit_code == 4
    assert "cannot read the inventory" in result.stderr
