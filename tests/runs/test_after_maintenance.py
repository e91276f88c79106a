"""Baselines, comparisons, resuming and judging again."""

import shutil

import pytest
from support.rehearsal import write_inventory
from support.runs import command, run

FAULT = "--fault=pcie-downtrain@gpu03/mlx5_1"
LOOSE = {"rdma_line_rate_pct": 70, "fleet_tolerance_pct": None}


@pytest.fixture(scope="module")
def inventory(tmp_path_factory):
    return write_inventory(tmp_path_factory.mktemp("maintenance"))


@pytest.fixture(scope="module")
def healthy(inventory):
    return run(inventory)


@pytest.fixture(scope="module")
def rejected(inventory):
    return run(inventory, FAULT)


def test_a_baseline_fails_a_drop_that_the_absolute_limit_allows(healthy, tmp_path):
    inventory = write_inventory(tmp_path, limits=LOOSE)
    slower = ("-m", "rdma", "--fault=hca-slow@gpu02/mlx5_0:factor=0.85", "--sim-seed=1")
    assert run(inventory, *slower).exit_code == 0
    done = run(inventory, *slower, f"--baseline={healthy.folder}")
    assert done.findings == [("hca-slow", "confirmed", "gpu02 mlx5_0")]
    assert f"in the baseline {healthy.folder.name}" in done.checks(outcome="failed")[0]["message"]


def test_other_noise_and_other_pairings_show_no_regression(inventory, healthy):
    done = run(inventory, "--sim-seed=2", "--pairs=all", f"--baseline={healthy.folder}")
    assert done.exit_code == 0
    assert command("compare", healthy.folder, done.folder, cwd=inventory.parent).returncode == 0


def test_a_baseline_with_other_settings_is_refused(healthy, tmp_path):
    done = run(write_inventory(tmp_path, rdma={"queue_pairs": 8}), f"--baseline={healthy.folder}")
    assert (done.exit_code, "queue_pairs was 4 and is now 8" in done.output) == (4, True)


def test_compare_shows_what_got_worse_beside_what_changed(inventory, healthy):
    changes = ("--fault=part-replaced@gpu03/mlx5_1", "--fault=version-mismatch@gpu03:of=kernel")
    after = run(inventory, FAULT, *changes)
    done = command("compare", healthy.folder, after.folder, "--html=diff.html", cwd=inventory.parent)
    serials = [each.results["nodes"][2]["parts"][2]["serial"] for each in (healthy, after)]
    assert (done.returncode, serials[0] != serials[1]) == (1, True)
    for text in (done.stdout, (inventory.parent / "diff.html").read_text()):
        assert all(word in text for word in (*serials, "kernel", "mlx5_1"))


def test_resuming_a_repaired_node_gives_a_whole_run_with_both_attempts(inventory, rejected):
    done = run(inventory, f"--resume={rejected.folder}", "--nodes=gpu03")
    assert (done.exit_code, done.results["partial"], done.results["simulated"]) == (0, False, True)
    assert done.outcomes.keys() == rejected.outcomes.keys()
    fresh = [each for each in done.fresh if each["purpose"] == "scheduled"]
    assert all("gpu03" in [subject["node"] for subject in each["subjects"]] for each in fresh)
    assert {"write", "alltoall"} <= {each["benchmark"] for each in fresh}
    assert any(not each["ok"] for each in done.results["measurements"] if each["purpose"] == "earlier")


def test_resuming_sees_a_mended_link_without_being_told(inventory, rejected):
    assert run(inventory, f"--resume={rejected.folder}", FAULT).exit_code == 1
    assert run(inventory, f"--resume={rejected.folder}").exit_code == 0


def test_a_node_that_rebooted_is_measured_again(inventory, healthy):
    done = run(inventory, f"--resume={healthy.folder}", "--fault=node-rebooted@gpu02")
    assert (done.exit_code, done.measured("earlier")["write"]) == (0, 4)


def test_resume_inherits_the_selection_and_fills_the_gaps(inventory):
    first = run(inventory, "-k", "test_write[", "--fault=node-unreachable@gpu04")
    done = run(inventory, f"--resume={first.folder}")
    assert (first.exit_code, done.exit_code, done.results["partial"]) == (10, 0, True)
    assert done.outcomes.keys() == first.outcomes.keys()


def test_rejudging_applies_new_limits_to_the_stored_evidence(healthy, tmp_path):
    stricter = write_inventory(
        tmp_path, limits={"rdma_line_rate_pct": 99.9}, transport={"command": ["false"]}
    )
    done = run(stricter, f"--rejudge={healthy.folder}")
    assert (done.exit_code, done.results["rejudged_from"], done.results["simulated"]) == (
        1,
        healthy.folder.name,
        True,
    )
    assert [check["measured"] for check in done.checks("test_write[", "failed")] == [
        check["measured"] for check in healthy.checks("test_write[")
    ]
    assert done.findings[0][:2] == ("fabric-slow", "suspected")
    assert healthy.folder.name in (done.folder / "index.html").read_text()


def test_rejudging_under_the_same_limits_changes_nothing(inventory, rejected):
    done = run(inventory, f"--rejudge={rejected.folder}")
    assert (done.outcomes, done.results["findings"]) == (rejected.outcomes, rejected.results["findings"])


def test_a_changed_inventory_is_held_against_the_stored_facts(healthy, tmp_path):
    done = run(write_inventory(tmp_path, fabric={"mtu": 9000}), f"--rejudge={healthy.folder}")
    assert (done.exit_code, {cause for cause, _, _ in done.findings}) == (1, {"mtu-mismatch-hosts"})


def _edit(path):
    path.write_text(path.read_text().replace("4200", "9000").replace("Gb/sec", "GB/sec"))


def _remove_with_its_sum(path):
    sums = path.with_name("SHA256SUMS")
    sums.write_text("".join(line for line in sums.open() if path.name not in line))
    path.unlink()


@pytest.mark.parametrize(
    ("tamper", "said"),
    [
        (_edit, "was altered"),
        (lambda path: path.unlink(), "is missing"),
        (_remove_with_its_sum, "was altered"),
    ],
)
def test_altered_or_missing_evidence_is_refused(inventory, rejected, tmp_path, tamper, said):
    copy = shutil.copytree(rejected.folder, tmp_path / "copy")
    tamper(min(copy.glob("evidence/*-write.json")))
    done = run(inventory, f"--rejudge={copy}")
    assert (done.exit_code, said in done.output) == (4, True)
