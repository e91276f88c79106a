"""Whatever `discover` drafts for a healthy cluster, the checks of `run` find nothing against it."""

import re
from dataclasses import replace

import pytest
from bringup.edited import Edited
from support import static_suite
from support.shared import CHECKOUT

from railcheck.inventory.load import load
from railcheck.inventory.profiles import PROFILES
from railcheck.simulator.causes import healthy
from railcheck.simulator.cluster import SimulatedCluster
from railcheck.simulator.model.pcie import PcieLink

INFINIBAND = {"link_layer": "infiniband", "mtu": 4096}


def rails(*gpus, **keys):
    return [{"hca": f"mlx5_{n}", "gpu": served, **keys} for n, served in enumerate(gpus)]


def on_infiniband(*gpus, **fabric):
    return INFINIBAND | {"rails": rails(*gpus)} | fabric


BONDS = [
    {"hca": f"mlx5_bond_{n}", "netdev": f"bond{n}", "gpu": n, "subnet": f"10.{n}.0.0/24"} for n in (0, 1)
]
STORAGE = {"hca": "mlx5_9", "netdev": "eth9", "link_layer": "ethernet", "rate_gbps": 100}
PLATFORMS = {
    **{
        name: {"gpus": 8, "profile": name, "fabric": on_infiniband(*range(8), rate_gbps=200)}
        for name, profile in PROFILES.items()
        if profile.expect.gpus and not profile.expect.nvlink_domain_nodes  # Racks: runs/test_platforms.py.
    },
    "roce": {},
    "infiniband": {"fabric": on_infiniband(0, 1)},
    "bonds": {"fabric": {"rails": BONDS}},
    "small-mtu": {"fabric": {"mtu": 1500}},
    "one-node": {"nodes": "gpu01", "gpus": 8},
    "one-gpu": {"gpus": 1},
    "one-gpu-alone": {"nodes": "gpu01", "gpus": 1, "fabric": {"rails": []}},
    "no-hca": {"gpus": 8, "fabric": {"rails": []}},
    "no-gpu": {"gpus": 0},
    "two-gpus-a-rail": {"gpus": 8, "fabric": on_infiniband([0, 1], [2, 3], [4, 5], [6, 7])},
    "half-the-rails": {"gpus": 8, "fabric": on_infiniband(0, 2, 4, 6)},
    "one-rail": {"gpus": 8, "fabric": on_infiniband(0)},
    "older-pcie": {"gpus": 8, "fabric": on_infiniband(*range(8), rate_gbps=200, pcie={"gen": 4})},
    "unlike-rails": {"fabric": {"rails": [static_suite.rails()[0], static_suite.rails(rate_gbps=200)[1]]}},
    "storage-on-ethernet": {
        "gpus": 0,
        "fabric": INFINIBAND | {"rails": rails([], []), "other_hcas": [STORAGE]},
    },
    "no-profile": {"gpus": 8, "expect": {"gpu_model": "H800", "nvlinks": 8}},
    "fabric-manager-on-the-host": {"gpus": 8, "expect": {"fabric_manager": False}},
}


def expect_to_hold(cluster, draft):
    run = static_suite.run_on(cluster, draft.inventory)
    assert (run.failed, run.unchecked) == ({}, {}), draft.text


@pytest.mark.parametrize("platform", PLATFORMS)
def test_the_draft_of_each_platform_holds(make_inventory, discover, platform):
    cluster = SimulatedCluster(make_inventory(**PLATFORMS[platform]))
    expect_to_hold(cluster, discover(cluster))


@pytest.mark.parametrize("name", ["infiniband", "roce", "demo"])
def test_the_draft_of_each_example_holds(discover, name):
    example = load(CHECKOUT / f"inventories/{name}.yaml")
    cluster = SimulatedCluster(replace(example, nodes=dict(list(example.nodes.items())[:3])))
    expect_to_hold(cluster, discover(cluster))


@pytest.mark.parametrize("variation", healthy.CAUSES)
def test_the_draft_of_each_healthy_variation_holds(make_inventory, discover, variation):
    shape = {"bonded-hca": PLATFORMS["bonds"], "partial-nvlink-mesh": {"gpus": 4}}.get(variation, {})
    cluster = SimulatedCluster(make_inventory(**shape), faults=[f"{variation}@gpu[01-03]"])
    expect_to_hold(cluster, discover(cluster))


def test_the_draft_of_routed_rails_holds(routed_inventory, discover):
    cluster = SimulatedCluster(routed_inventory)
    expect_to_hold(cluster, discover(cluster))


def test_the_slowest_pcie_link_is_drafted_and_not_the_cards_own(make_inventory, discover):
    cluster = SimulatedCluster(make_inventory(gpus=8))
    for node in cluster.model.compute_nodes:
        for port in node.rails:
            for end in port.hca.pci.chain[:2]:
                end.link = PcieLink(4, 16)
    draft = discover(cluster)
    assert draft.inventory.document.fabric.pcie.gen == 4
    expect_to_hold(cluster, draft)


def test_gpus_of_two_models_give_no_model(make_inventory, discover):
    cluster = SimulatedCluster(make_inventory())
    for node in cluster.model.compute_nodes:
        node.fitted_gpus[1].name = "NVIDIA L4"
    draft = discover(cluster)
    assert "no GPU model is expected" in draft.said
    expect_to_hold(cluster, draft)


def test_a_gpu_without_a_bridge_asks_for_no_nvlinks(make_inventory, discover):
    cluster = SimulatedCluster(make_inventory(gpus=3), faults=["partial-nvlink-mesh@gpu[01-03]"])
    for node in cluster.model.compute_nodes:
        node.fitted_gpus[2].nvlinks = 0
    expect_to_hold(cluster, discover(cluster))


def test_a_rail_serves_only_its_nearest_gpus(make_inventory, discover):
    inventory = discover(SimulatedCluster(make_inventory(gpus=8, fabric=on_infiniband(3, 6)))).inventory
    assert [rail.gpu for rail in inventory.document.fabric.rails] == [(3,), (6,)]
    assert inventory.document.expect.gpu_hca_distance == "PXB"


def test_a_farther_rail_than_the_profiles_is_drafted_with_a_warning(make_inventory, discover):
    truth = make_inventory(**PLATFORMS["one-rail"])
    cluster = SimulatedCluster(truth, faults=["gpu-nic-affinity-wrong@gpu[01-03]"])
    draft = discover(cluster)
    assert draft.inventory.document.profile == "hgx-h100"
    assert "gpu_hca_distance is as found" in draft.said
    expect_to_hold(cluster, draft)


def test_a_port_without_a_cable_on_any_node_is_left_out_with_a_warning(make_inventory, discover):
    cluster = SimulatedCluster(make_inventory())
    for node in cluster.model.compute_nodes:
        node.rails[1].cable = None
    draft = discover(Edited(cluster, replace_text=('"Status Opcode": "2"', '"Status Opcode": "1024"')))
    assert "No node has a cable in mlx5_1" in draft.said
    expect_to_hold(cluster, draft)


def test_a_cabled_rail_that_is_down_everywhere_stays_a_fault(make_inventory, discover):
    cluster = SimulatedCluster(make_inventory())
    for node in cluster.model.compute_nodes:
        node.rails[1].netdev.up = False
    draft = discover(cluster)
    assert "Most nodes have no link on mlx5_1" in draft.said
    assert {cause for cause, _ in static_suite.run_on(cluster, draft.inventory).failed.values()} == {
        "interface-down"
    }


def test_a_stopped_fabric_manager_stays_a_fault(make_inventory, discover):
    cluster = SimulatedCluster(make_inventory(gpus=8), faults=["fabric-manager-not-running@gpu[01-03]"])
    draft = discover(cluster)
    assert draft.inventory.document.profile == "hgx-h100"
    assert "test_fabric_manager[gpu01]" in static_suite.run_on(cluster, draft.inventory).failed


@pytest.mark.parametrize("platform", ["hgx-h100", "no-gpu", "one-gpu-alone"])
def test_virtual_machines_are_drafted_as_such(make_inventory, discover, platform):
    truth = make_inventory(**PLATFORMS[platform])
    cluster = SimulatedCluster(truth, faults=[f"vm-hides-pcie-state@{node}" for node in truth.nodes])
    draft = discover(cluster)
    run = static_suite.run_on(cluster, draft.inventory)
    assert (run.failed, run.unchecked) == ({}, {})
    assert draft.inventory.document.virtual_machines
    assert "out of scope" in draft.said


@pytest.mark.parametrize("tool", ["mpirun", "nccl-tests"])
def test_without_mpi_or_nccl_tests_the_launcher_is_direct(make_inventory, discover, tool):
    truth = make_inventory(nccl={"bin_dir": "/opt/nccl-tests/build"})
    draft = discover(SimulatedCluster(truth, faults=[f"tool-missing@gpu[01-03]:tool={tool}"]))
    assert draft.inventory.document.nccl.launcher == "direct"


@pytest.mark.parametrize(
    ("fault", "remark"),
    [("peermem-missing", "GPUDirect is not ready"), ("perftest-no-cuda", "built without CUDA")],
)
def test_gpudirect_that_only_lacks_software_is_still_expected(make_inventory, discover, fault, remark):
    draft = discover(SimulatedCluster(make_inventory(), faults=[f"{fault}@gpu[01-03]"]))
    assert draft.inventory.document.expect.gpudirect
    assert remark in draft.said


def test_geforce_gpus_are_not_asked_for_gpudirect(make_inventory, discover):
    truth = make_inventory(expect={"gpus": 2, "gpu_model": "GeForce RTX 4090"})
    cluster = SimulatedCluster(truth, faults=["peermem-missing@gpu[01-03]"])
    expect_to_hold(cluster, discover(cluster))


@pytest.mark.parametrize(
    ("platform", "limits"),
    [
        ("one-gpu-alone", []),
        ("one-gpu", ["nccl_fabric_busbw"]),
        ("roce", ["nccl_node_busbw", "nccl_fabric_busbw"]),
        ("hgx-h100", []),
    ],
)
def test_only_the_limits_that_a_run_needs_are_asked_for(make_inventory, discover, platform, limits):
    draft = discover(SimulatedCluster(make_inventory(**PLATFORMS[platform])))
    assert re.findall(r"limits\.(\w+)", draft.said) == limits
    assert platform != "one-gpu-alone" or "nccl" not in draft.said


def test_soft_roce_gets_a_light_load_and_no_gpudirect(make_inventory, discover):
    parents = {f"/sys/class/infiniband/mlx5_{n}/parent": f"eth{n}" for n in (0, 1)}
    document = discover(Edited(SimulatedCluster(make_inventory()), files=parents)).inventory.document
    assert (document.rdma.queue_pairs, document.expect.gpudirect) == (1, False)


@pytest.mark.parametrize("nodes", ["gpu[01-02]", "gpu[01-03]"])
def test_mig_does_not_hide_the_platform(make_inventory, discover, nodes):
    draft = discover(SimulatedCluster(make_inventory(gpus=8), faults=[f"mig-enabled@{nodes}"]))
    assert draft.inventory.document.profile == "hgx-h100"
    assert ("MIG mode" in draft.said) == (nodes == "gpu[01-03]")
