"""What looks like a part's own fault, and is not, gives it no bundle."""

import pytest
from support.lean_run import lean_run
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


def found(results):
    return [(finding.cause, finding.certainty, finding.where) for finding in results.findings]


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
    assert found(results) == [("link-flap", "confirmed", "gpu03 mlx5_0")]


def test_the_idle_gpu_of_a_partner(tmp_path):
    scope = ("-m=rdma", "--nodes=gpu04", "--partners=gpu01,gpu03")
    results = run(tmp_path, *scope, "gpudirect-slow@gpu04/mlx5_0")
    assert bundled(results) == [("gpudirect-slow", "gpu04 mlx5_0")]
