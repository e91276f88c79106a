"""A report folder on a small file system that fills up."""

import os

import pytest


@pytest.fixture
def disk(cluster, tmp_path):
    cluster.hub.shell(f"mkdir '{tmp_path}/disk'; mount -t tmpfs -o size=4m tmpfs '{tmp_path}/disk'")
    return tmp_path / "disk"


def fill(cluster, disk, spare_bytes=0):
    disk = cluster.hub.seen_from_outside(disk)
    space = os.statvfs(disk)
    (disk / "filler").write_bytes(bytes(space.f_bavail * space.f_bsize - spare_bytes))


@pytest.mark.parametrize(
    ("spare_bytes", "missing"),
    [(0, {"ib_read_bw": 4}), (80_000, {})],
    ids=["while-measuring", "while-reporting"],
)
def test_full_disk_and_resume(cluster, disk, start, start_to_mid_round, tmp_path, spare_bytes, missing):
    junit_for_ci = tmp_path / "junit.xml"
    run = start_to_mid_round(cluster, f"--junitxml={junit_for_ci}", folder=disk / "full")

    fill(cluster, disk, spare_bytes)
    cluster.release("ib_read_bw")

    run.expect_exit(3)
    assert run.output.count("No space left on device") == 1
    assert run.green_files(junit_for_ci) == []
    cluster.expect_left_as_found()
    before = cluster.started()
    assert start(cluster, f"--resume={run.report_dir}").expect_exit(0).outcomes() == {"passed": 8}
    assert cluster.started() - before == missing


def test_disk_that_is_full_from_the_start(cluster, disk, start):
    fill(cluster, disk)

    run = start(cluster, "-k", "test_write", folder=disk / "full").expect_exit(3)

    assert run.output.count("No space left on device") == 1
    assert "--resume" not in run.output
    assert not run.folder.exists()
    assert not cluster.started()


def test_a_resume_onto_a_full_disk_spoils_neither_run(cluster, disk, start):
    first = start(cluster, "-k", "test_bandwidth and test_write").expect_exit(0)
    fill(cluster, disk, 30_000)

    full = start(cluster, f"--resume={first.report_dir}", folder=disk / "full").expect_exit(3)

    assert (full.output.count("No space left on device"), full.green_files()) == (1, [])
    before = cluster.started()
    start(cluster, f"--resume={first.report_dir}").expect_exit(0)
    assert cluster.started() == before
