"""What a resumed run carries over, what it measures again, and what it then says."""

import json
import shutil
from datetime import datetime, timedelta, timezone

import pytest
import yaml
from support.rehearsal import write_inventory
from support.runs import run

from railcheck.inventory.load import load
from railcheck.measure import terms

SMALL = {"expect": {"gpus": 2, "qos": {"trust": "dscp", "pfc": [3]}}, "fabric": {"traffic_class": 106}}
NAMES = [f"gpu0{number}" for number in range(1, 7)]
SLOW_CARD = "--fault=hca-slow@gpu03/mlx5_1"
NEW_CARD = "--fault=part-replaced@gpu03/mlx5_1"


def six(folder, **keys):
    return write_inventory(folder, **{"nodes": 6} | SMALL | keys)


def with_nodes(folder, names, **keys):
    inventory = six(folder, **keys)
    document = yaml.safe_load(inventory.read_text())
    inventory.write_text(yaml.safe_dump(document | {"nodes": names}))
    return inventory


def resume(inventory, earlier, *arguments):
    return run(inventory, f"--resume={earlier.folder}", *arguments)


@pytest.fixture(scope="module")
def inventory(tmp_path_factory):
    return six(tmp_path_factory.mktemp("resuming"), dcgm_level=1)


@pytest.fixture(scope="module")
def healthy(inventory):
    return run(inventory, "--soak=1m")


def test_with_nothing_changed_nothing_is_measured_and_the_evidence_is_dated(inventory, healthy):
    done = resume(inventory, healthy)
    assert (done.exit_code, done.fresh, done.results["partial"]) == (0, [], False)
    whence = f"{healthy.folder.name} of {datetime.now(timezone.utc):%Y-%m-%d}"
    assert {check["carried_from"] for check in done.checks("test_write[") + done.checks("test_dcgm")} == {
        whence
    }
    assert f"measurements from {whence}" in done.page
    assert f"Carried over from {whence}" in (done.folder / "tests.html").read_text()


def test_a_swapped_card_is_measured_again_and_no_other_port_is(inventory, healthy):
    done = resume(inventory, healthy, NEW_CARD)
    assert done.exit_code == 0
    transfers = [each for each in done.fresh if each["suite"] == "rdma"]
    assert {each["benchmark"] for each in transfers} == {"write", "read", "gpudirect", "latency", "soak"}
    assert all({"node": "gpu03", "hca": "mlx5_1", "gpu": None} in each["subjects"] for each in transfers)
    assert all("gpu03" in str(each["subjects"]) and len(each["subjects"]) > 1 for each in done.fresh)
    [change] = done.results["history"][-1]["changes"]
    assert change.startswith("gpu03: mlx5_1 serial was")
    assert change in done.page


def test_a_swapped_card_that_is_slow_is_not_accepted_on_the_old_one(inventory, healthy):
    done = resume(inventory, healthy, NEW_CARD, SLOW_CARD)
    assert (done.exit_code, done.findings) == (1, [("hca-slow", "confirmed", "gpu03 mlx5_1")])


def test_new_firmware_is_measured_again(inventory, healthy):
    faults = [f"--fault=version-mismatch@gpu[01-06]/mlx5_{rail}:of=firmware" for rail in (0, 1)]
    done = resume(inventory, healthy, *faults)
    assert done.exit_code == 0
    kept = {(each["suite"], len(each["subjects"])) for each in done.standing if each["run"] is not None}
    assert kept == {("node", 1), ("nccl", 1)}


def test_naming_a_node_repeats_its_diagnostic_alone(inventory, healthy):
    done = resume(inventory, healthy, "--nodes=gpu03")
    assert [check["id"][-6:-1] for check in done.checks("test_dcgm") if not check["carried_from"]] == [
        "gpu03"
    ]


@pytest.mark.parametrize(("limits", "is_carried"), [({}, False), ({"evidence_age_days": 90}, True)])
def test_old_evidence_is_measured_again_unless_the_inventory_allows_it(healthy, tmp_path, limits, is_carried):
    old = shutil.copytree(healthy.folder, tmp_path / "old")
    results = json.loads((old / "results.json").read_text())
    results["history"][0]["started"] = (datetime.now(timezone.utc) - timedelta(60)).isoformat()
    (old / "results.json").write_text(json.dumps(results))
    done = run(six(tmp_path, dcgm_level=1, limits=limits), f"--resume={old}")
    assert (done.exit_code, len(done.fresh)) == (0, 0 if is_carried else len(healthy.fresh))
    assert ("limits.evidence_age_days is 90" in done.output) == is_carried


def test_a_failure_under_load_is_cleared_only_by_repeating_the_load(inventory):
    faults = ("--fault=link-flap@gpu03/mlx5_1:factor=1", "--fault=gpu-xid@gpu05/gpu1:when=load")
    first = run(inventory, *faults)
    # The simulator starts each run with fresh counters and logs, as a reset would.
    second = resume(inventory, first)
    assert (second.exit_code, second.fresh, second.findings) == (1, [], first.findings)
    assert (len(first.bundles), second.bundles) == (2, [])
    third = resume(inventory, second, "--nodes=gpu03")
    assert third.findings == [("gpu-xid", "confirmed", "gpu05 GPU 1")]
    assert resume(inventory, third, "--nodes=gpu05").exit_code == 0


@pytest.mark.parametrize(
    "faults",
    [
        ["roce-flow-control-off@gpu03/mlx5_1", "acs-enabled@gpu05/mlx5_0"],
        ["miscabled-rail@gpu05/mlx5_0", "mtu-path-too-small@gpu02/mlx5_1"],
        ["duplicate-ip@gpu02/mlx5_0", "iommu-translating@gpu05"],
    ],
)
def test_a_mended_setting_condemns_no_card(inventory, faults):
    first = run(inventory, *(f"--fault={fault}" for fault in faults))
    second = resume(inventory, first)
    assert (first.exit_code, first.bundles, second.exit_code) == (1, [], 0)


def test_a_slow_card_stays_failed_until_it_changes_or_is_named(inventory):
    first = run(inventory, SLOW_CARD)
    kept = resume(inventory, first)
    assert (kept.findings, kept.fresh, kept.bundles) == (first.findings, [], [])
    assert kept.results["findings"][0]["last_seen"].startswith(first.folder.name)
    assert resume(inventory, kept, NEW_CARD).exit_code == 0


def test_measurements_outlast_a_run_in_which_their_node_was_down(inventory, healthy):
    down = resume(inventory, healthy, "--fault=node-unreachable@gpu03")
    assert down.exit_code == 10
    assert resume(inventory, down).fresh == []
    assert resume(inventory, down, NEW_CARD, SLOW_CARD).exit_code == 1


def test_a_spare_takes_the_place_of_a_dropped_node_and_only_it_is_measured(healthy, tmp_path):
    names = [name for name in NAMES if name != "gpu02"]
    done = resume(with_nodes(tmp_path, [*names, "spare"], dcgm_level=1), healthy)
    assert done.exit_code == 0
    assert {"spare" in str(each["subjects"]) for each in done.fresh} == {True}
    assert done.results["excluded"] == [{"node": "gpu02", "reason": "dropped from the inventory"}]
    assert done.results["history"][-1]["changes"] == ["spare added", "gpu02 dropped"]


def test_a_further_check_is_made_without_repeating_the_others(healthy, tmp_path):
    done = resume(six(tmp_path, dcgm_level=2, rdma={"sweep": True}), healthy)
    assert (done.exit_code, {each["benchmark"] for each in done.fresh}) == (0, {"dcgm", "sweep"})
    assert {check["carried_from"] for check in done.checks("test_dcgm", "passed")} == {None}


def test_other_benchmark_settings_are_measured_again_and_cannot_be_rejudged(healthy, tmp_path):
    changed = six(tmp_path, dcgm_level=1, rdma={"latency_iterations": 500})
    assert {each["benchmark"] for each in resume(changed, healthy).fresh} == {"latency"}
    refused = run(changed, f"--rejudge={healthy.folder}")
    assert (refused.exit_code, refused.folder.exists()) == (4, False)
    assert "lacks latency on gpu[01-06]" in refused.output


def test_a_shorter_soak_cannot_replace_a_longer_one(inventory, healthy):
    done = resume(inventory, healthy, "--soak=30s")
    assert (done.exit_code, "soaked for 60 s" in done.output) == (4, True)


@pytest.mark.parametrize(
    ("keys", "lacks"),
    [
        ({"dcgm_level": 3}, "dcgm on gpu[01-06]"),
        ({"dcgm_level": 1, "nodes": 7}, "the facts on gpu07"),
    ],
)
def test_rejudging_says_what_a_change_would_need(healthy, tmp_path, keys, lacks):
    done = run(six(tmp_path, **keys), f"--rejudge={healthy.folder}")
    assert (done.exit_code, lacks in done.output, "--resume" in done.output) == (4, True, True)


def test_other_networks_for_the_pods_reshape_every_job(tmp_path):
    def inventory(**pods):
        nccl = {"launcher": "kubernetes", "kubernetes": {"image": "tools:1", **pods}}
        return load(write_inventory(tmp_path, nccl=nccl))

    then = terms.describe(inventory())
    assert terms.reshaped_benchmarks(then, inventory(), (None, None)) == set()
    assert "all_reduce" in terms.reshaped_benchmarks(then, inventory(networks=["rail0"]), (None, None))
