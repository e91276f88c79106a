"""No part is confirmed and bundled while a setting could give the same symptom."""

import zipfile

import pytest
from support.rehearsal import write_inventory
from support.runs import run

SMALL = {"expect": {"gpus": 2, "qos": {"trust": "dscp", "pfc": [3]}}, "fabric": {"traffic_class": 106}}
BANDWIDTH = ("-k", "test_write[ or test_gpudirect[")


@pytest.fixture(scope="module")
def six(tmp_path_factory):
    return write_inventory(tmp_path_factory.mktemp("six"), 6, **SMALL)


@pytest.fixture(scope="module")
def racks(tmp_path_factory):
    return write_inventory(tmp_path_factory.mktemp("racks"), 12, leaves=3, **SMALL)


@pytest.mark.parametrize(
    "fault",
    [
        "iommu-translating@gpu05",
        "acs-enabled@gpu05/mlx5_1",
        "mtu-path-too-small@gpu05/mlx5_0",
        "roce-flow-control-off@gpu05/mlx5_0",
        "peermem-missing@gpu05",
    ],
)
def test_a_setting_is_named_though_its_check_was_not_selected(six, fault):
    done = run(six, *BANDWIDTH, f"--fault={fault}")
    assert ([cause for cause, *_ in done.findings], done.bundles) == ([fault.partition("@")[0]], [])


def test_so_is_a_partners(six):
    done = run(six, "--nodes=gpu03", "--partners=gpu[01-02]", "--fault=acs-enabled@gpu01/mlx5_1")
    assert (done.findings, done.bundles) == ([("acs-enabled", "confirmed", "gpu01 mlx5_1")], [])


@pytest.mark.parametrize("without_sudo", ["gpu03", "gpu[01-02,04-06]"])
def test_a_setting_that_cannot_be_read_leaves_a_suspicion_that_says_what_to_read(six, without_sudo):
    done = run(six, *BANDWIDTH, "--fault=gpudirect-slow@gpu03/mlx5_1", f"--fault=sudo-missing@{without_sudo}")
    assert (done.findings, done.bundles) == ([("gpudirect-slow", "suspected", "gpu03 mlx5_1")], [])
    assert "read PCIe ACS (test_acs: " in done.results["findings"][0]["advice"]


def test_a_bundle_lists_what_was_ruled_out_and_what_no_node_shows(six):
    done = run(six, *BANDWIDTH, "--fault=gpudirect-slow@gpu03/mlx5_1")
    with zipfile.ZipFile(done.folder / done.bundles[0]) as bundle:
        summary = bundle.read("summary.html").decode()
    assert "PCIe ACS, IOMMU mode" in summary
    assert "own settings, such as its speed" in summary


@pytest.mark.parametrize(
    "cause",
    [
        "iommu-translating",
        "acs-enabled",
        "peermem-missing",
        "pcie-downtrain",
        "link-rate-below-design",
        "roce-flow-control-off",
        "mtu-path-too-small",
        "gpudirect-slow",
    ],
)
def test_what_a_rack_shares_is_not_its_leaves(racks, cause):
    done = run(racks, *BANDWIDTH, f"--fault={cause}@gpu[01-04]")
    assert {found for found, *_ in done.findings} == {cause}


def test_a_rack_that_is_slow_on_every_rail_condemns_no_switch(racks):
    done = run(racks, *BANDWIDTH, *(f"--fault=hca-slow@gpu[01-04]/mlx5_{rail}" for rail in (0, 1)))
    assert (done.findings, done.bundles) == ([("rack-slow", "suspected", "gpu[01-04]")], [])


def test_undeclared_oversubscription_condemns_no_switch(racks):
    done = run(racks, "-k", "test_bandwidth or test_leaf_load", "--fault=congestion@gpu01")
    assert (done.exit_code, done.bundles) == (1, [])
    assert "congestion" in [cause for cause, *_ in done.findings]


@pytest.mark.parametrize("fault", ["leaf-slow", "leaf-uplink-slow"])
def test_a_slow_leaf_is_still_confirmed(racks, fault):
    done = run(racks, *BANDWIDTH, f"--fault={fault}@gpu01/mlx5_0:factor=0.2")
    assert ([found[:2] for found in done.findings], len(done.bundles)) == ([("leaf-slow", "confirmed")], 1)


def test_nothing_says_whose_a_duplicate_address_is(six):
    done = run(six, "-m", "not nccl", "--fault=duplicate-ip@gpu02/mlx5_0")
    assert [found[:2] for found in done.findings] == [("duplicate-ip", "suspected")]
