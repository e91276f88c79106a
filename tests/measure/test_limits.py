import pytest
from support.rehearsal import write_inventory

from railcheck.inventory.load import load
from railcheck.judge.limits import absolute_bound
from railcheck.judge.records import Collective, Transfer

WRITE = Transfer("write", "gpu01", 0, "gpu02", 0)
PAIR = ("gpu01", "gpu02")


@pytest.mark.parametrize(
    ("keys", "measurement", "limit"),
    [
        ({}, WRITE, 360),
        ({"fabric": {"pcie": {"gen": 4, "width": 16}}}, WRITE, 201.65),
        ({}, Transfer("latency", "gpu01", 0, "gpu02", 0), 5),
        ({}, Collective("all_reduce", ("gpu01",)), 430),
        ({"expect": {"nvls": False}}, Collective("all_reduce", ("gpu01",)), 340),
        ({}, Collective("all_reduce", PAIR), 320),
        ({}, Collective("all_reduce", PAIR, without_rail=3), 280),
        ({"profile": "hgx-a100", "fabric": {"pcie": {"gen": 5}}}, Collective("all_gather", PAIR), 240),
        ({"limits": {"nccl_fabric_busbw": 111}}, Collective("all_reduce", PAIR), 111),
        ({}, Collective("alltoall", PAIR), 0.6 * 50 * 15 / 8),
        ({}, Collective("mpi_host", PAIR), 320),
    ],
)
def test_a_limit_follows_from_what_is_declared(tmp_path, keys, measurement, limit):
    bound = absolute_bound(load(write_inventory(tmp_path, rails=8, **keys)), measurement)
    assert bound.limit == pytest.approx(limit, abs=0.01)


def test_null_turns_a_limit_off(tmp_path):
    assert absolute_bound(load(write_inventory(tmp_path, limits={"rdma_line_rate_pct": None})), WRITE) is None
