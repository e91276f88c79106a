"""In a whole run, each state or setting of a GPU is one finding, and only hardware gets a bundle."""

import pytest
from support.lean_run import lean_run
from support.rehearsal import write_inventory
from support.runs import run

from railcheck.judge.facts.kernel import KernelLog
from railcheck.simulator.model.node import Node as SimulatedNode

REJECTED, INCOMPLETE = "rejected", "incomplete"


@pytest.mark.parametrize(
    ("fault", "verdict", "is_hardware"),
    [
        ("gpu-needs-reset@gpu02/gpu1", REJECTED, True),
        ("gpu-needs-reset@gpu02/gpu1:state=hung", REJECTED, True),
        ("gpu-off-bus@gpu02/gpu1", REJECTED, True),
        ("inforom-corrupt@gpu02/gpu1", REJECTED, True),
        ("hbm-row-remap@gpu02/gpu1:state=impossible", REJECTED, True),
        ("gpu-xid@gpu02/gpu1:code=155,when=load", REJECTED, True),
        ("fabric-state-bad@gpu02/gpu1:of=health", REJECTED, False),
        ("mig-enabled@gpu02/gpu1", REJECTED, False),
        ("compute-mode@gpu02/gpu1", REJECTED, False),
        ("dcgm-setting@gpu02/gpu1", REJECTED, False),
        ("dcgm-skipped@gpu02/gpu1", INCOMPLETE, False),
        ("ecc-off@gpu02/gpu1", INCOMPLETE, False),
        ("xid-unknown@gpu02/gpu1", INCOMPLETE, False),
        ("perftest-no-dmabuf@gpu02", INCOMPLETE, False),
        ("gpus-hidden@gpu02", INCOMPLETE, False),
    ],
)
def test_one_finding_on_the_right_part(tmp_path, fault, verdict, is_hardware):
    inventory = write_inventory(tmp_path, nodes=4, expect={"gpus": 2}, dcgm_level=2)
    done = run(inventory, f"--fault={fault}")
    cause, _, part = fault.partition(":")[0].partition("@")
    where = part.replace("/gpu", " GPU ")
    assert (done.results["verdict"], done.findings) == (verdict, [(cause, "confirmed", where)])
    assert bool(done.results["findings"][0]["bundles"]) is is_hardware


@pytest.mark.parametrize("fault", ["fabric-state-bad", "fabric-manager-not-running"])
def test_a_diagnostic_that_cannot_start_cuda_is_no_finding_of_its_own(tmp_path, fault):
    inventory = write_inventory(tmp_path, 6, expect={"gpus": 2}, dcgm_level=1)
    results = lean_run(inventory, tmp_path / "run", [f"--fault={fault}@gpu02"])
    assert [finding.cause for finding in results.findings] == [fault]


def test_a_suspicion_does_not_take_the_place_of_a_proved_fault(tmp_path):
    faults = ["--fault=gpu-too-hot@gpu02/gpu1:when=always", "--fault=gpu-corruption@gpu02/gpu1"]
    results = lean_run(write_inventory(tmp_path, expect={"gpus": 2}), tmp_path / "run", faults)
    assert [(each.cause, each.certainty) for each in results.findings] == [("gpu-corruption", "confirmed")]


def test_a_fault_of_the_network_hides_no_slow_nvlink(tmp_path):
    faults = ["--fault=peermem-missing@gpu02", "--fault=nvlink-slow@gpu02"]
    results = lean_run(write_inventory(tmp_path, expect={"gpus": 2}), tmp_path / "run", faults)
    assert {each.cause for each in results.findings} == {"peermem-missing", "nvlink-slow"}


def test_a_node_with_a_lost_gpu_is_not_loaded_while_another_gpu_is_in_use(tmp_path):
    faults = ["--fault=gpu-missing@gpu02/gpu1", "--fault=gpu-busy@gpu02/gpu0"]
    results = lean_run(write_inventory(tmp_path, expect={"gpus": 2}), tmp_path / "run", faults)
    assert {subject.node for each in results.measurements for subject in each.subjects} == {
        "gpu01",
        "gpu03",
        "gpu04",
    }


def test_a_clean_repeat_does_not_clear_a_collectives_wrong_values(tmp_path, monkeypatch):
    once = iter([True])
    corrupts = property(lambda node: node.name == "gpu02" and next(once, False), lambda *_: None)
    monkeypatch.setattr(SimulatedNode, "corrupts_values", corrupts)
    results = lean_run(write_inventory(tmp_path, expect={"gpus": 2}), tmp_path / "run", ["-m", "nccl"])
    assert (results.verdict, [each.cause for each in results.findings]) == (REJECTED, ["nccl-wrong-values"])


def test_an_xid_counts_though_the_log_wrapped_under_load(tmp_path, monkeypatch):
    monkeypatch.setattr(KernelLog, "reaches_back_to", lambda *_: False)
    arguments = ["--fault=gpu-xid@gpu02/gpu1:code=155,when=load", "-k", "no_new_xids"]
    results = lean_run(write_inventory(tmp_path, expect={"gpus": 2}), tmp_path / "run", arguments)
    assert results.verdict == REJECTED


def test_a_gpus_pcie_errors_and_its_xid_are_one_finding_and_so_one_bundle(tmp_path):
    faults = ["--fault=pcie-errors@gpu02/gpu1", "--fault=gpu-xid@gpu02/gpu1"]
    results = lean_run(write_inventory(tmp_path, expect={"gpus": 2}), tmp_path / "run", faults)
    assert [each.where for each in results.findings] == ["gpu02 GPU 1"]
