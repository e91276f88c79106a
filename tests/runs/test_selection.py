"""Measuring is apart from asserting, so a selection changes what is measured and no outcome."""

import sys

import pytest
from support.rehearsal import write_inventory
from support.runs import Run, command, run
from support.shared import CHECKOUT

# The second meets the absolute limit, and only the fleet shows it.
FAULTS = ("--fault=hca-slow@gpu03/mlx5_1:direction=send", "--fault=hca-latency@gpu01/mlx5_0:factor=0.6")


@pytest.fixture(scope="module")
def inventory(tmp_path_factory):
    return write_inventory(tmp_path_factory.mktemp("selection"))


@pytest.fixture(scope="module")
def plain(inventory):
    return run(inventory, *FAULTS)


def test_workers_reach_the_same_outcomes_from_the_same_measurements(inventory, plain):
    spread = run(inventory, *FAULTS, "-n", "4")
    assert (spread.exit_code, spread.outcomes, spread.findings) == (1, plain.outcomes, plain.findings)
    assert spread.measured("scheduled") == plain.measured("scheduled")


def test_pytest_in_the_checkout_is_the_same_run(inventory, plain, tmp_path):
    arguments = (f"--railcheck={inventory}", f"--report-dir={tmp_path}", "-p", "no:cacheprovider", *FAULTS)
    done = command(*arguments, "tests_rdma", cwd=CHECKOUT, program=(sys.executable, "-m", "pytest"))
    outcomes = Run(done.returncode, done.stdout, tmp_path).outcomes
    assert outcomes == {test: outcome for test, outcome in plain.outcomes.items() if "tests_rdma" in test}


def test_one_test_measures_one_pair(inventory, plain):
    test = "tests_rdma/test_bandwidth.py::test_read[gpu01-gpu02-mlx5_1]"
    done = run(inventory, *FAULTS, test)
    assert (done.exit_code, done.results["partial"], done.measured("scheduled")) == (0, True, {"read": 1})
    assert done.checks()[0]["measured"] == plain.checks(test)[0]["measured"]
    assert "PARTIAL" in done.output


def test_the_fabric_suite_loads_nothing(inventory):
    done = run(inventory, *FAULTS, "-m", "fabric")
    assert (done.exit_code, done.results["measurements"]) == (0, [])


def test_last_failed_keeps_the_failures_that_only_the_fleet_shows(tmp_path, plain):
    inventory = write_inventory(tmp_path)
    run(inventory, *FAULTS, "-m", "rdma")
    again = run(inventory, *FAULTS, "--lf")
    failed = {
        test for test, outcome in plain.outcomes.items() if outcome == "failed" and "tests_rdma" in test
    }
    assert any("latency_near_fleet" in test for test in failed)
    assert again.outcomes == dict.fromkeys(failed, "failed")


def test_tests_that_x_cut_off_are_not_checked(inventory):
    done = run(inventory, *FAULTS, "-k", "test_write[", "-x")
    assert (done.exit_code, len(done.checks(outcome="failed"))) == (1, 1)
    assert {check["cause"] for check in done.checks(outcome="not_checked")} == {"not-run"}


def test_nodes_loads_no_other_node_than_the_partners_even_to_retest(tmp_path):
    inventory = write_inventory(tmp_path, nodes=6)
    done = run(inventory, *FAULTS, "--nodes=gpu03", "--partners=gpu[05-06]")
    assert (done.findings, done.results["partial"]) == ([("hca-slow", "confirmed", "gpu03 mlx5_1")], True)
    loaded = {each["node"] for attempt in done.results["measurements"] for each in attempt["subjects"]}
    assert loaded == {"gpu03", "gpu05", "gpu06"}
    alone = run(inventory, "--nodes=gpu03")
    assert (alone.exit_code, [cause for cause, *_ in alone.findings]) == (10, ["no-partner"])


def test_all_pairs_has_a_test_for_each_sending_port(tmp_path):
    done = run(write_inventory(tmp_path, nodes=6), "--pairs=all", "-k", "test_write[", FAULTS[0])
    assert (len(done.checks()), done.results["rounds"]["rdma"]) == (12, 5)
    assert done.measured("scheduled") == {"write": 30}
    assert [check["id"].partition("[")[2] for check in done.checks(outcome="failed")] == ["gpu03-mlx5_1]"]
    assert done.findings == [("hca-slow", "confirmed", "gpu03 mlx5_1")]
