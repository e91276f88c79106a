"""Whole runs on the simulator: the verdict, the exit code, and the one finding."""

import html
import json
import re
import zipfile
from xml.etree import ElementTree

import pytest
from support.rehearsal import write_inventory
from support.runs import demo, run


def test_demo_is_accepted_with_every_report(tmp_path):
    done = demo(tmp_path)
    assert (done.exit_code, done.results["verdict"]) == (0, "accepted")
    assert (done.results["simulated"], done.results["partial"], done.findings) == (True, False, [])
    assert done.results["rounds"] == {"rdma": 8, "nccl": 8, "retest": 0, "nccl_retest": 0}
    assert "SIMULATED" in done.output
    assert "RDMA round 3 of 8" in done.output
    [write] = done.checks("test_write[gpu01-gpu05-mlx5_4]")
    assert (write["limit"], write["unit"]) == (360, "Gb/s")
    assert 370 < write["measured"] < 400
    checks = len(done.results["checks"])
    assert len(ElementTree.parse(done.folder / "junit.xml").findall(".//testcase")) == checks
    assert len(list(done.folder.glob("allure-results/*-result.json"))) == checks
    for page in ("index.html", "tests.html"):
        assert "SIMULATED" in (done.folder / page).read_text()


def test_a_downtrained_card_is_one_finding_with_its_proof_and_bundle(tmp_path):
    done = demo(tmp_path, "--fault=pcie-downtrain@gpu03/mlx5_4")
    assert (done.exit_code, done.findings) == (1, [("pcie-downtrain", "confirmed", "gpu03 mlx5_4")])
    [finding] = done.results["findings"]
    [part] = finding["parts"]
    assert (part["slot"], part["pci"]) == ("PCIe Slot 36", "0000:5e:00.0")
    assert set(finding["checks"]) == {check["id"] for check in done.checks(outcome="failed")}
    without = [each["value"] for each in done.results["measurements"] if each["without_rail"] == 4]
    assert len(without) == 2
    assert all(f"{value:.5g} GB/s" in " ".join(finding["evidence"]) for value in without)

    [write] = done.checks("test_write[gpu03-gpu07-mlx5_4]")
    assert "$ ib_write_bw -d mlx5_4" in write["attachments"][0]["text"]
    assert "BW average" in (done.folder / "junit.xml").read_text()
    page = (done.folder / "tests.html").read_text()
    rows = json.loads(html.unescape(re.search(r'data-jsonblob="([^"]*)"', page)[1]))["tests"]
    assert sum(map(len, rows.values())) == len(done.results["checks"])
    [row] = rows[write["id"]]
    assert (row["result"], "BW average" in row["log"]) == ("Failed", True)
    assert "<td>360 Gb/s</td>" in row["resultsTableRow"]
    assert "demo: REJECTED SIMULATED" in page

    with zipfile.ZipFile(done.folder / finding["bundles"][0]) as bundle:
        text = "\n".join(bundle.read(name).decode() for name in bundle.namelist())
    for expected in (part["serial"], part["chassis_serial"], part["cable_serial"], "ib_write_bw", "ipmitool"):
        assert expected in text
    assert sum(f"gpu0{number}" in text for number in range(1, 9)) <= 4


@pytest.mark.parametrize(
    ("fault", "where"),
    [
        ("peermem-missing", "gpu03"),
        ("link-mode-wrong", "gpu03 mlx5_0"),
        ("mtu-mismatch-hosts", "gpu03 mlx5_0"),
        ("port-down", "gpu03 mlx5_0"),
        ("hca-slow", "gpu03 mlx5_0"),
        ("acs-enabled", "gpu03 mlx5_0"),
        ("link-flap", "gpu03 mlx5_0"),
        ("fabric-state-bad", "gpu03 GPU 0"),
        ("gpu-pcie-downtrain", "gpu03 GPU 0"),
        ("gpu-thermal-throttle", "gpu03 GPU 0"),
        ("socket-fallback-no-devices", "gpu03"),
    ],
)
def test_a_fault_is_rejected_with_one_finding(tmp_path, fault, where):
    done = run(write_inventory(tmp_path), f"--fault={fault}@gpu03")
    assert (done.exit_code, done.results["verdict"]) == (1, "rejected")
    assert done.findings == [(fault, "confirmed", where)]
    wrong = {test for test, outcome in done.outcomes.items() if outcome in ("failed", "not_checked")}
    assert set(done.results["findings"][0]["checks"]) == wrong


def test_a_dead_node_is_incomplete_and_affects_only_its_own_tests(tmp_path):
    done = run(write_inventory(tmp_path, nodes=6), "--fault=node-unreachable@gpu03")
    assert (done.exit_code, done.results["verdict"]) == (10, "incomplete")
    assert done.findings == [("node-unreachable", "confirmed", "gpu03")]
    assert all({"node": "gpu03"}.items() <= own.items() for own in _own_subjects(done))
    assert done.results["usable_nodes"] == "gpu[01-02,04-06]"
    junit = ElementTree.parse(done.folder / "junit.xml")
    assert len(junit.findall(".//failure") + junit.findall(".//error")) == len(
        done.checks(outcome="not_checked")
    )
    statuses = [
        json.loads(path.read_text())["status"] for path in done.folder.glob("allure-results/*-result.json")
    ]
    assert statuses.count("broken") == len(done.checks(outcome="not_checked"))


def _own_subjects(done):
    for check in done.checks(outcome="not_checked"):
        yield next((each for each in check["subjects"] if each["node"] == "gpu03"), check["subjects"][0])


def test_two_crossed_cables_are_one_finding_that_says_which_to_swap(tmp_path):
    done = run(write_inventory(tmp_path, leaves=1), "--fault=miscabled-rail@gpu03/mlx5_0")
    [finding] = done.results["findings"]
    assert finding["advice"] == "Swap the cables of gpu03 mlx5_0 and gpu03 mlx5_1."
    assert finding["bundles"] == []


def test_crossed_cables_are_joined_when_the_plan_gives_chassis_ids(tmp_path):
    inventory, plan = write_inventory(tmp_path, leaves=1), tmp_path / "cabling.csv"
    plan.write_text(plan.read_text().replace("leaf1-rail", "fc:6a:1c:00:00:0"))
    done = run(
        inventory, "-m", "fabric", "--fault=unnamed-switch@gpu01", "--fault=miscabled-rail@gpu03/mlx5_0"
    )
    [finding] = done.results["findings"]
    assert finding["advice"] == "Swap the cables of gpu03 mlx5_0 and gpu03 mlx5_1."
    assert [part["switch"] for part in finding["parts"]] == ["fc:6a:1c:00:00:01", "fc:6a:1c:00:00:00"]


def test_bandwidth_alone_tells_an_infiniband_leaf_from_its_ports(tmp_path):
    fabric = {"link_layer": "infiniband", "mtu": 4096, "rails": [{"hca": "mlx5_0"}]}
    inventory = write_inventory(tmp_path, 40, gpus=False, fabric=fabric)
    done = run(inventory, "-k", "test_write", "--fault=leaf-slow@gpu40/mlx5_0")
    assert [(cause, certainty) for cause, certainty, _ in done.findings] == [("leaf-slow", "confirmed")]


def test_what_only_shows_under_load_is_caught(tmp_path):
    faults = ("--fault=gpu-xid@gpu01/gpu1:when=load", "--fault=link-errors@gpu03/mlx5_1:factor=1")
    done = run(write_inventory(tmp_path), "-m", "rdma or nccl", "--soak=2m", *faults)
    failed = {check["id"].partition("::")[2] for check in done.checks(outcome="failed")}
    assert {"test_no_new_xids_under_nccl[gpu01]", "test_error_counters[gpu03-mlx5_1]"} <= failed
    assert "test_soak_ber[gpu03-mlx5_1]" in failed
    assert done.findings == [
        ("gpu-xid", "confirmed", "gpu01 GPU 1"),
        ("link-errors", "confirmed", "gpu03 mlx5_1"),
    ]
    with zipfile.ZipFile(done.folder / done.results["findings"][0]["bundles"][0]) as bundle:
        assert any(name.endswith("nvidia-bug-report.log.gz") for name in bundle.namelist())


@pytest.mark.parametrize("fault", ["gpu-busy", "slurm-allocated"])
def test_a_node_in_use_is_not_loaded_unless_told_to(tmp_path, fault):
    inventory, selection = write_inventory(tmp_path), ("-k", "test_write[", f"--fault={fault}@gpu02")
    spared = run(inventory, *selection)
    assert (spared.exit_code, spared.findings) == (10, [("node-busy", "confirmed", "gpu02")])
    assert "gpu02" not in json.dumps(spared.results["measurements"])
    assert run(inventory, *selection, "--load-busy-nodes").exit_code == 0


def test_dcgm_spares_a_node_that_slurm_has_given_away(tmp_path):
    done = run(write_inventory(tmp_path, dcgm_level=1), "-k", "test_dcgm", "--fault=slurm-allocated@gpu02")
    assert (done.findings, len(done.checks(outcome="passed"))) == ([("node-busy", "confirmed", "gpu02")], 3)


def test_perftest_without_cuda_is_not_checked_unless_gpudirect_is_not_expected(tmp_path):
    selection = ("-m", "rdma", "--fault=perftest-no-cuda@gpu[01-04]")
    done = run(write_inventory(tmp_path / "expected"), *selection)
    assert (done.exit_code, done.findings) == (10, [("perftest-no-cuda", "confirmed", "gpu[01-04]")])
    assert run(write_inventory(tmp_path / "not", expect={"gpudirect": False}), *selection).exit_code == 0


def test_without_nvswitch_the_inventory_must_give_the_nccl_limits(tmp_path):
    box = {"profile": "pcie", "expect": {"gpus": 2}}
    done = run(write_inventory(tmp_path / "none", **box), "-m", "nccl")
    assert (done.exit_code, [cause for cause, *_ in done.findings]) == (10, ["limit-missing"])
    limits = {"nccl_node_busbw": 15, "nccl_fabric_busbw": 10}
    assert run(write_inventory(tmp_path / "given", limits=limits, **box), "-m", "nccl").exit_code == 0


def test_a_run_in_which_nothing_applies_is_not_accepted(tmp_path):
    done = run(write_inventory(tmp_path, gpus=False), "-m", "nccl")
    assert (done.exit_code, set(done.outcomes.values())) == (10, {"not_applicable"})
