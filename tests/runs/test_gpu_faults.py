"""In a whole run, each state or setting of a GPU is one finding, and only hardware gets a bundle."""

import pytest
from support.lean_run import lean_run
from support.rehearsal import write_inventory
from support.runs import run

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
