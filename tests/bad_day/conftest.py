import itertools
from contextlib import ExitStack

import pytest
from support.loopback_cluster import LoopbackCluster
from support.real_run import RealRun

WRITE_THEN_READ = "test_bandwidth and (test_write or test_read)"


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def new_cluster(stack, tmp_path):
    return lambda nodes, **keys: stack.enter_context(LoopbackCluster(tmp_path / "cluster", nodes, **keys))


@pytest.fixture
def cluster(new_cluster):
    cluster = new_cluster(4)
    cluster.boot()
    return cluster


@pytest.fixture
def start(stack, tmp_path):
    numbers = itertools.count(1)

    def start(cluster, *arguments, folder=None, **options):
        run = RealRun(cluster, folder or tmp_path / f"run{next(numbers)}", arguments, **options)
        stack.enter_context(run.process)
        stack.callback(run.process.kill)
        return run

    return start


@pytest.fixture
def start_to_mid_round(start):
    """The writes are then measured, and the first round of reads lasts until it is released."""

    def start_to_mid_round(cluster, *arguments, **options):
        cluster.hold("ib_read_bw")
        run = start(cluster, "-k", WRITE_THEN_READ, *arguments, **options)
        run.wait_for(lambda: cluster.started()["ib_read_bw"] == len(cluster.nodes) // 2)
        return run

    return start_to_mid_round
