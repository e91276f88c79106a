"""On a busy node perftest can fail to time the CPU's clock. It then prints 0 Gb/s for a healthy link."""

from pathlib import Path

import pytest
from support.static_suite import roce

from railcheck.judge.benchmark import Task
from railcheck.judge.catalogue.perftest.reading import read_transfer
from railcheck.judge.facts import Fleet
from railcheck.judge.records import Attempt, NodeRecord, Request
from railcheck.remote.protocol import Output
from railcheck.tools import perftest

CAPTURES = Path(__file__).parents[1] / "captures" / "soft-roce"
CLIENT = (CAPTURES / "read-bw-clock-failed.txt").read_text()
SERVER = (CAPTURES / "read-bw-clock-failed-server.txt").read_text()
WARNING = "Correlation coefficient r^2: 0.800445 < 0.9\n"
ZERO_ROW = " 65536      154           0.000000            0.000000            0.000000\n"


def row(size_bytes, gbps):
    return f" {size_bytes}      154           0.000000            {gbps:f}            0.000077\n"


def read(client, server, **options):
    rail = {"hca": "rxe0", "netdev": "eth1", "subnet": "192.168.50.0/24"}
    inventory = roce(2, fabric={"rails": [rail]}, cabling=None)
    fleet = Fleet(inventory, {name: NodeRecord() for name in inventory.nodes})
    transfer = Request.between("read", ("gpu01", 0), ("gpu02", 0))
    outputs = {
        "client": ("gpu02", Output(("ib_read_bw",), 0, client)),
        "server": ("gpu01", Output(("ib_read_bw",), 0, server)),
    }
    attempt = Attempt(transfer, "scheduled", 1, outputs, {})
    return read_transfer(perftest.Options("ib_read_bw", 65536, **options), Task(transfer, fleet), attempt)


def test_an_untimed_zero_accuses_nothing():
    result = read(CLIENT, SERVER)
    assert (result.value, result.problem.fault) == (None, False)
    assert "could not time the CPU's clock" in result.problem.message


def test_a_timed_zero_is_a_result():
    assert read(CLIENT.replace(WARNING, ""), SERVER).value == 0


@pytest.mark.parametrize(("at_client", "at_server"), [(WARNING, ""), ("", WARNING)])
def test_either_end_spoils_a_bidirectional_sum(at_client, at_server):
    client = CLIENT.replace("BW Test", "Bidirectional BW Test").replace(ZERO_ROW, row(65536, 0.04))
    result = read(client.replace(WARNING, at_client), SERVER + at_server, bidirectional=True)
    assert (result.value, result.problem.fault) == (None, False)


def test_a_sweep_loses_only_the_untimed_size():
    result = read(CLIENT.replace(ZERO_ROW, row(2**22, 0) + row(2**23, 0.04)), SERVER, all_sizes=True)
    assert result.curve == ((2**23, 0.04),)
