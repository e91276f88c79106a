"""What looks like a part's own fault, and is not, gives it no bundle."""

import pytest
from support.lean_run import lean_run
from support.reading_results import findings
from support.rehearsal import write_inventory

from railcheck.report.bundle_contents import deserves_bundle

INFINIBAND = {
    "link_layer": "infiniband",
    "mtu": 4096,
    "rails": [{"hca": f"mlx5_{rail}", "gpu": rail} for rail in (0, 1)],
}


def run(folder, *arguments, nodes=4, name="run", **keys):
    words = [each if each.startswith("-") else f"--fault={each}" for each in arguments]
    return lean_run(write_inventory(folder, nodes, expect={"gpus": 2}, **keys), folder / name, words)


def bundled(results):
    return [(finding.cause, finding.where) for finding in filter(deserves_bundle, results.findings)]


@pytest.mark.parametrize("selection", ["-k=test_write", "-k=gpudirect"])
def test_a_port_in_another_partition_though_the_inventory_names_none(tmp_path, selection):
    first = run(tmp_path, selection, "pkey-index-wrong@gpu02/mlx5_0", fabric=INFINIBAND)
    [finding] = first.findings
    assert (finding.certainty, finding.where) == ("suspected", "gpu02 mlx5_0")
    assert "on gpu02, mend InfiniBand partition" in finding.advice
    mended = run(tmp_path, f"--resume={tmp_path / 'run'}", selection, name="next", fabric=INFINIBAND)
    assert mended.verdict == "accepted"


def test_a_card_in_its_partners_partition_is_still_confirmed(tmp_path):
    results = run(tmp_path, "-k=gpudirect", "gpudirect-slow@gpu02/mlx5_0", fabric=INFINIBAND)
    assert bundled(results) == [("gpudirect-slow", "gpu02 mlx5_0")]
    assert "InfiniBand partition" in results.findings[0].ruled_out


def test_a_card_whose_link_flaps_under_another_load_than_writes(tmp_path):
    results = run(tmp_path, "-k=gpudirect", "link-flap@gpu03/mlx5_0")
    assert findings(results) == [("link-flap", "confirmed", "gpu03 mlx5_0")]


def test_the_idle_gpu_of_a_partner(tmp_path):
    scope = ("--nodes=gpu04", "--partners=gpu01,gpu03")
    faults = ("gpudirect-slow@gpu04/mlx5_0", "hca-slow@gpu03/mlx5_0")
    results = run(tmp_path, *scope, *faults)
    assert bundled(results) == [("hca-slow", "gpu03 mlx5_0")]


def test_a_slow_node_whose_partner_returns_wrong_values(tmp_path):
    results = run(tmp_path, "-m=nccl", "nccl-wrong-values@gpu01", "nccl-node-slow@gpu02", nodes=5)
    assert findings(results) == [
        ("nccl-wrong-values", "confirmed", "gpu01"),
        ("nccl-node-slow", "confirmed", "gpu02"),
    ]


def test_a_card_on_a_small_leaf_with_too_few_uplinks(tmp_path):
    faults = ("congestion@gpu07/mlx5_1:ratio=4", "node-unreachable@gpu05")
    results = run(tmp_path, "-m=rdma", *faults, nodes=7, leaves=2)
    assert (results.verdict, bundled(results)) == ("rejected", [])


def test_a_card_that_failed_before_its_leaf_was_mended(tmp_path):
    racks = {"nodes": 9, "leaves": 3}
    run(tmp_path, "-k=test_write", "leaf-uplink-slow@gpu05/mlx5_0:factor=0.2", **racks)
    resume = (f"--resume={tmp_path / 'run'}", "-k=test_write", "--nodes=gpu04,gpu06")
    results = run(tmp_path, *resume, name="next", **racks)
    assert "confirmed" not in [finding.certainty for finding in results.findings]
