"""Healthy states that a naive check would fail."""

import pytest
from support.static_suite import edit, infiniband, plan, rails, roce, routed, run

from railcheck.judge.facts import reads
from railcheck.judge.facts.gpu import is_model

BONDS = {
    "rails": [{"hca": "mlx5_bond_0", "netdev": "bond0", "gpu": 0, "subnet": "10.0.0.0/24"}],
    "other_hcas": [{"hca": "mlx5_bond_1", "rate_gbps": 200}],
}


def assert_accepted(result, *passed):
    assert (result.failed, result.unchecked) == ({}, {})
    assert {name: result.outcome(name) for name in passed} == dict.fromkeys(passed, "passed")


@pytest.mark.parametrize(
    ("state", "check"),
    [
        ("dmabuf-without-peermem@gpu02", "test_gpudirect_driver[gpu02]"),
        ("unused-port-down@gpu02", "test_hca_names[gpu02]"),
        ("undeclared-port-active@gpu02", "test_hca_names[gpu02]"),
        ("lldpad@gpu02", "test_lldp_cabling[gpu02-mlx5_0]"),
        ("mstflint@gpu02", "test_link_quality[gpu02-mlx5_0]"),
        ("inbox-driver@gpu[01-03]", "test_version[gpu02-ofed]"),
        ("gid-index-differs@gpu02/mlx5_0", "test_roce_gid[gpu02-mlx5_0]"),
        ("acs-off-path@gpu02", "test_acs[gpu02]"),
        ("application-xid@gpu02/gpu0", "test_xid[gpu02]"),
        ("gpu-xid@gpu02/gpu0:hours_ago=25", "test_xid[gpu02]"),
    ],
)
def test_a_healthy_difference(state, check):
    assert_accepted(run(roce(3), state), check)


@pytest.mark.parametrize(
    ("inventory", "check"),
    [
        (infiniband, "test_switch_links"),
        (routed, "test_path_mtu[gpu01-mlx5_0]"),
        (lambda: roce(fabric={"rails": rails(subnet="10.0.0.0/24")}), "test_arp_flux[gpu01]"),
        (lambda: roce(fabric={"rails": rails(subnet="fd00::/64")}), "test_roce_gid[gpu01-mlx5_0]"),
        (lambda: roce(fabric={"rails": rails(card="a")}), "test_link_mode_after_reboot[gpu01-mlx5_1]"),
        (lambda: roce(fabric={"mtu": 1500}), "test_mtu[gpu01-mlx5_0]"),
        (lambda: roce(fabric=BONDS, cabling=None), "test_link_rate[gpu01-mlx5_bond_0]"),
        (lambda: roce(profile="hgx-a100", fabric={"rate_gbps": 200}), "test_fabric_manager[gpu01]"),
        (lambda: roce(expect={"fabric_manager": False}), "test_fabric_state[gpu01]"),
        (lambda: roce(expect={"driver": "550.*", "mpi": "4.1.7"}), "test_version[gpu01-mpi]"),
        (
            lambda: roce(expect={"gpus": 0}, profile=None, fabric={"rails": rails(gpu=[])}),
            "test_mtu[gpu01-mlx5_0]",
        ),
        (lambda: roce(dcgm_level=1), "test_dcgm[gpu01]"),
    ],
)
def test_a_healthy_design(inventory, check):
    assert_accepted(run(inventory()), check)


def test_an_idle_gpus_slow_link():
    result = run(roce(2))
    assert result.fleet.node("gpu01").gpus[0].pcie.hops[-1].is_slow
    assert_accepted(result, "test_gpu_pcie_link[gpu01]")


def test_a_pcie_box_has_no_fabric_manager_and_a_partial_mesh():
    result = run(roce(3, profile="pcie", expect={"gpus": 4}), "partial-nvlink-mesh@gpu[01-03]")
    assert_accepted(result, "test_nvlink_pattern[gpu01]")
    assert (
        result.outcome("test_fabric_manager[none]")
        == result.outcome("test_nvlinks[none]")
        == "not_applicable"
    )


def test_only_a_stray_port_is_listed_beside_b200s_management_hcas():
    result = run(roce(2, profile="hgx-b200"), "undeclared-port-active@gpu02", "unused-port-down@gpu01")
    assert_accepted(result)
    assert [node.undeclared_active_ports for node in result.fleet.nodes] == [[], ["mlx5_6"]]


def test_a_node_that_is_told_to_differ():
    nodes = [{"name": "gpu[01-02]"}, {"name": "gpu03", "expect": {"kernel": "6.8.0-45-generic"}}]
    inventory = roce(3, entries=nodes)
    assert_accepted(run(inventory), "test_version[gpu01-kernel]", "test_version[gpu03-kernel]")


def test_two_groups_of_leaves_keep_the_rail_pattern():
    def second_group(records):
        for node in ("gpu03", "gpu04"):
            edit(records, node, reads.LLDPD.key, "leaf01", "leaf02")

    result = run(roce(cabling=None, fabric={"rail_optimised": True}), records=second_group)
    assert_accepted(result, "test_lldp_cabling[gpu04-mlx5_1]")


def test_a_switch_that_spells_its_names_otherwise():
    def respell(records):
        edit(records, "gpu01", reads.LLDPD.key, "Eth1/1", "Ethernet1/1")
        edit(records, "gpu01", reads.LLDPD.key, "leaf0-0", "LEAF0-0.dc.example")

    result = run(roce(2, cabling=lambda nodes: plan(nodes, "Eth1/{}")), records=respell)
    assert_accepted(result, "test_lldp_cabling[gpu01-mlx5_0]")


def test_the_slot_power_warning():
    def log(model):
        warning = "mlx5_core 0000:0e:00.0: Detected insufficient power on the PCIe slot (27W)."
        model.node("gpu01").kernel_log.append((model.now - 60, warning))

    assert_accepted(run(roce(2), model=log), "test_xid[gpu01]")


def test_a_partition_key_at_another_index():
    inventory = infiniband(2, fabric={"rails": [{"hca": "mlx5_0", "gpu": 0, "pkey": 0x10}]}, cabling=None)
    result = run(inventory, "pkey-index-wrong@gpu02/mlx5_0:key=moved")
    assert_accepted(result)
    assert [node.rails[0].pkey_index for node in result.fleet.nodes] == [0, 1]


def test_software_that_only_the_containers_have():
    result = run(roce(2), "tool-missing@gpu[01-02]:tool=mpirun")
    assert_accepted(result)
    assert result.outcome("test_version[gpu01-mpi]") == "not_applicable"


@pytest.mark.parametrize(
    ("name", "model", "matches"),
    [
        ("NVIDIA H100 80GB HBM3", "H100", True),
        ("NVIDIA A100-SXM4-80GB", "a100 80gb", True),
        ("NVIDIA GH200 480GB", "H200", False),
    ],
)
def test_models_match_by_whole_words(name, model, matches):
    assert is_model(name, model) is matches
