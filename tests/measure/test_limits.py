import pytest
from support.rehearsal import rehearse, unmeasured, write_inventory

from railcheck.inventory.load import load
from railcheck.judge.baseline import Baseline
from railcheck.judge.catalogue import BENCHMARKS
from railcheck.judge.records import Request
from railcheck.judge.subject import Subject

WRITE = Request.between("write", ("gpu01", 0), ("gpu02", 0))
LATENCY = Request.between("latency", ("gpu01", 0), ("gpu02", 0))
PAIR = ("gpu01", "gpu02")


def limit_of(request, path):
    return BENCHMARKS[request.benchmark].limit(unmeasured(load(path), request))


@pytest.mark.parametrize(
    ("keys", "measurement", "limit"),
    [
        ({}, WRITE, 360),
        ({"fabric": {"pcie": {"gen": 4, "width": 16}}}, WRITE, 201.65),
        ({}, LATENCY, 5),
        ({}, Request("all_reduce", ("gpu01",)), 430),
        ({"expect": {"nvls": False}}, Request("all_reduce", ("gpu01",)), 340),
        ({}, Request("all_reduce", PAIR), 320),
        ({}, Request("all_reduce", PAIR, without_rail=3), 280),
        ({"profile": "hgx-a100", "fabric": {"pcie": {"gen": 5}}}, Request("all_gather", PAIR), 240),
        ({"limits": {"nccl_fabric_busbw": 111}}, Request("all_reduce", PAIR), 111),
        ({"limits": {"nccl_fabric_busbw": 160}}, Request("all_reduce", PAIR, without_rail=3), 140),
        ({}, Request("alltoall", PAIR), 0.6 * 50 * 15 / 8),
        ({}, Request("mpi_host", PAIR), 320),
        ({"profile": "hgx-a100"}, Request("mpi_host", PAIR), 201.65),
        ({"profile": "hgx-a100"}, Request("all_reduce", PAIR), 0.8 * 201.65),
        ({}, Request("site_all_reduce", PAIR), 272),
        ({"limits": {"nccl_fabric_pct": 80}}, Request("site_all_reduce", PAIR), 320),
        ({"leaves": 2}, LATENCY, 5),
        ({"leaves": 4}, LATENCY, 9),
        ({"nodes": 33}, LATENCY, 9),
        ({"leaves": 4, "limits": {"rdma_write_latency_us": 5}}, LATENCY, 5),
        ({"leaves": 4, "fabric": {"link_layer": "infiniband", "mtu": 4096}}, LATENCY, 5),
    ],
)
def test_a_limit_follows_from_what_is_declared(tmp_path, keys, measurement, limit):
    assert limit_of(measurement, write_inventory(tmp_path, rails=8, **keys)).value == pytest.approx(
        limit, abs=0.01
    )


@pytest.mark.parametrize("slower", PAIR)
def test_a_job_is_held_to_one_nodes_own_figure_whichever_comes_first(tmp_path, slower):
    path = write_inventory(tmp_path, 2, 8)
    own = f"- name: {slower}\n  limits: {{nccl_fabric_busbw: 100}}"
    path.write_text(path.read_text().replace(f"- name: {slower}", own))
    assert limit_of(Request("all_reduce", PAIR), path).value == 100


def test_null_turns_a_limit_off(tmp_path):
    assert limit_of(WRITE, write_inventory(tmp_path, limits={"rdma_line_rate_pct": None})) is None


def test_the_leaves_that_were_seen_decide_the_latency_limit(tmp_path):
    judged = rehearse(write_inventory(tmp_path, 33, 1, gpus=False), series=()).judged
    beyond = Request.between("latency", ("gpu01", 0), ("gpu33", 0))
    assert [judged.absolute_limit(transfer).value for transfer in (LATENCY, beyond)] == [5, 9]


def test_a_new_pair_is_held_to_the_baselines_longest_path():
    a, b, c = (Subject(name, "mlx5_0") for name in "abc")
    baseline = Baseline("old", [("latency", (a, b), 2, 5, ""), ("latency", (b, c), 6, 9, "")], {})
    assert baseline.value("latency", (a, c)) == 6
