"""The GPU load, `direct` and many to one, over real SSH, when the run is stopped or the nodes die."""

import signal

import pytest

LOADS = {
    "gpu": ("test_bf16_rate", "driver", 4),
    "direct": ("test_cluster", "driver", 4),
    "incast": ("test_incast", "ib_write_bw", 2),
}
"""The tests, what logs its start, and how many do so at once."""


@pytest.fixture(params=LOADS)
def under_load(request, new_cluster, start):
    tests, tool, count = LOADS[request.param]
    cluster = new_cluster(3, gpus=2 * (tool == "driver"))
    cluster.document["rdma"]["incast"] = True
    cluster.boot()
    cluster.hold("ib_write_bw")
    run = start(cluster, "-k", tests)
    run.wait_for(lambda: cluster.started()[tool] >= count)
    return cluster, run


@pytest.mark.parametrize(("number", "exit_code"), [(signal.SIGINT, 2), (signal.SIGKILL, -signal.SIGKILL)])
def test_a_controller_that_is_stopped_leaves_no_load(under_load, number, exit_code):
    cluster, run = under_load

    run.process.send_signal(number)

    assert run.expect_exit(exit_code).green_files() == []
    assert number is signal.SIGKILL or "SIGINT" in run.results["interrupted"]
    cluster.expect_left_as_found()


def test_nodes_that_lose_power_are_named_and_no_part_is_accused(under_load):
    cluster, run = under_load

    for node in cluster.nodes.values():
        node.power_off()

    [finding] = run.expect_exit(10).results["findings"]
    assert finding["cause"] == "node-unreachable"
    assert finding["where"] == "node[1-3]" or "Also lost: node[2-3]" in run.output
    assert run.green_files() == []
