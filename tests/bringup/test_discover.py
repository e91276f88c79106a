import csv
from ipaddress import ip_interface, ip_network
from pathlib import Path

import pytest
import yaml
from bringup.edited import Edited

from railcheck.bringup.discover import run
from railcheck.simulator.cluster import SimulatedCluster
from railcheck.simulator.model.build import fit_spare_card
from railcheck.simulator.model.network import Leaf


def rails_of(inventory, node="gpu01"):
    return [(port.hca, port.netdev, port.gpus, port.subnet) for port in inventory.nodes[node].rails]


def cables(inventory):
    return {(p.node, p.hca): p.cable for node in inventory.nodes.values() for p in node.rails}


def test_storage_cards_are_told_from_rails(make_inventory, discover):
    numbers = (0, 3, 4, 5, 6, 7, 8, 9)
    fabric = {
        "link_layer": "infiniband",
        "mtu": 4096,
        "rails": [{"hca": f"mlx5_{n}", "gpu": gpu} for gpu, n in enumerate(numbers)],
        "other_hcas": [{"hca": "mlx5_1"}, {"hca": "mlx5_2", "rate_gbps": 100}],
    }
    truth = make_inventory(gpus=8, fabric=fabric, expect={"driver": "570.10"})
    draft = discover(SimulatedCluster(truth))

    assert rails_of(draft.inventory) == rails_of(truth)
    assert draft.inventory.nodes["gpu01"].other_ports == truth.nodes["gpu01"].other_ports
    assert draft.inventory.document.profile == "hgx-h100"
    assert draft.inventory.document.expect.driver == "570.10"
    assert cables(draft.inventory)["gpu02", "mlx5_3"].switch == "leaf01-rail1"
    assert "differ" not in draft.text
    assert "purchase contract" in draft.text
    assert "purchase contract" in draft.said


@pytest.mark.parametrize(("rate", "is_doubted"), [(100, False), (400, True)])
def test_a_storage_card_under_a_gpus_switch_is_no_rail(make_inventory, discover, rate, is_doubted):
    rails = [{"hca": f"mlx5_{n}", "netdev": f"eth{n}", "gpu": n, "subnet": f"10.{n}.0.0/24"} for n in (0, 1)]
    storage = {"hca": "mlx5_2", "netdev": "eth2", "gpu": 0, "subnet": "10.9.0.0/24", "rate_gbps": rate}
    draft = discover(SimulatedCluster(make_inventory(fabric={"rails": [*rails, storage]})))

    assert [hca.hca for hca in draft.inventory.document.fabric.rails] == ["mlx5_0", "mlx5_1"]
    assert [hca.hca for hca in draft.inventory.document.fabric.other_hcas] == ["mlx5_2"]
    assert ("Which is the rail?" in draft.said) == is_doubted


@pytest.mark.parametrize("gpus", [[[0, 1], [2, 3]], [[0], [0], [1], [1]]], ids=["shared", "two-each"])
def test_gpus_need_not_have_one_rail_each(make_inventory, discover, gpus):
    rails = [
        {"hca": f"mlx5_{n}", "netdev": f"eth{n}", "gpu": served, "subnet": f"10.{n}.0.0/24"}
        for n, served in enumerate(gpus)
    ]
    truth = make_inventory(gpus=gpus[-1][-1] + 1, fabric={"rails": rails})
    assert rails_of(discover(SimulatedCluster(truth)).inventory) == rails_of(truth)


def test_a_node_with_other_names_keeps_them(make_inventory, discover):
    names = {"mlx5_0": {"hca": "mlx5_1", "netdev": "ens1"}, "mlx5_1": {"hca": "rocep94s0"}}
    truth = make_inventory([{"name": "gpu01", "rails": names}, {"name": "gpu[02-03]"}])
    draft = discover(SimulatedCluster(truth))

    for node in truth.nodes:
        assert rails_of(draft.inventory, node) == rails_of(truth, node)
    assert [rail.hca for rail in draft.inventory.document.fabric.rails] == ["mlx5_0", "mlx5_1"]
    assert cables(draft.inventory)["gpu01", "rocep94s0"].switch == "leaf01-rail1"


def test_another_model_of_server_is_matched_by_gpu(make_inventory, discover):
    cluster = SimulatedCluster(make_inventory(), faults=["hca-names-differ@gpu03"])
    for device in cluster.model.node("gpu03").tree.devices:
        device.bdf = "0001" + device.bdf[4:]
    rails = discover(cluster).inventory.nodes["gpu03"].rails
    assert [(port.hca, port.gpus) for port in rails] == [("mlx5_1", (0,)), ("mlx5_0", (1,))]


@pytest.mark.parametrize(
    ("fault", "remark"),
    [
        ("node-unreachable@gpu01", "the connection timed out"),
        ("node-unreachable@gpu01:after=2", "the connection timed out"),
        ("version-mismatch@gpu01:of=driver", "the driver version is"),
        ("version-mismatch@gpu01/mlx5_1:of=firmware", "the firmware of mlx5_1"),
        ("hca-missing@gpu01/mlx5_1", "lacks what is mlx5_1"),
        ("gpu-missing@gpu01", "the number of GPUs is 1, not 2"),
        ("driver-not-loaded@gpu01", "the GPU model is unknown"),
        ("port-down@gpu01", "mlx5_0 has no link"),
        ("link-mode-wrong@gpu01", "the link mode of mlx5_0 is infiniband"),
        ("link-rate-below-design@gpu01", "the Gb/s rate of mlx5_0 is 200, not 400"),
        ("mtu-mismatch-hosts@gpu01", "the MTU of mlx5_0 is 1500, not 4200"),
        ("ip-address-wrong@gpu01", "mlx5_0 has no address in 10.0.0.0/24"),
        ("gpu-nic-affinity-wrong@gpu01", "mlx5_0 is farther from its GPU"),
        ("miscabled-rail@gpu01", "the switch of mlx5_0 is leaf01-rail1, not leaf01-rail0"),
        ("undeclared-port-active@gpu01", "also has mlx5_2"),
    ],
)
def test_an_odd_node_is_listed_and_its_fault_is_not_expected(make_inventory, discover, fault, remark):
    truth = make_inventory(expect={"gpus": 2, "driver": "550.90.07"})
    draft = discover(SimulatedCluster(truth, faults=[fault]))

    assert f"gpu01: {remark}" in draft.said
    assert f"#   gpu01: {remark}" in draft.text
    assert rails_of(draft.inventory) == rails_of(truth)
    document = draft.inventory.document
    assert (document.fabric.rate_gbps, document.fabric.mtu, document.fabric.other_hcas) == (400, 4200, ())
    assert (document.expect.gpus, document.expect.driver) == (2, "550.90.07")
    cable = cables(draft.inventory)["gpu01", "mlx5_0"]
    assert cable is None or cable.switch == "leaf01-rail0"


def test_a_plan_with_gaps_is_left_out_of_the_inventory(make_inventory, discover, tmp_path):
    draft = discover(SimulatedCluster(make_inventory(), faults=["lldp-no-neighbour@gpu02/mlx5_1"]))
    assert draft.inventory.document.cabling is None
    assert "empty cells for gpu02" in draft.said
    assert "gpu02,mlx5_1,,\n" in (tmp_path / "site-cabling.csv").read_text()


def test_a_plan_that_the_loader_refuses_is_left_out_too(make_inventory, discover):
    cluster = SimulatedCluster(make_inventory())
    cluster.model.node("gpu02").rails[0].cable.switch_port = "swp1"
    draft = discover(cluster)
    assert draft.inventory.document.cabling is None
    assert "swp1 is already on line" in draft.said


def test_unconfigured_rails_get_proposals(make_inventory, discover, unconfigure, tmp_path):
    cluster = unconfigure(SimulatedCluster(make_inventory(gpus=0)))
    cluster.model.node("gpu02").management.addresses += (ip_interface("192.168.50.7/24"),)
    draft = discover(cluster)

    fabric = draft.inventory.document.fabric
    assert [rail.subnet for rail in fabric.rails] == [ip_network(f"192.168.{n}.0/24") for n in (51, 52)]
    assert (fabric.mtu, fabric.rate_gbps) == (4200, 400)
    assert "proposals" in draft.text
    assert not (tmp_path / "site-cabling.csv").exists()


def test_management_and_idle_ports_are_left_out(make_inventory, discover):
    cluster = SimulatedCluster(make_inventory(gpus=0), faults=["unused-port-down@gpu[01-03]"])
    for number, node in enumerate(cluster.model.compute_nodes, 1):
        card = fit_spare_card(node, 1, Leaf("management", "ethernet", 0, port_rates=[100]))
        cluster.model.set_addresses(card.ports[0].netdev, (ip_interface(f"172.16.0.{number}/24"),))
        node.settings.login_address = f"172.16.0.{number}"
    draft = discover(cluster)

    assert [port.hca for port in draft.inventory.nodes["gpu01"].ports] == ["mlx5_0", "mlx5_1"]
    assert "or the default route: mlx5_3" in draft.text


def test_virtual_functions_are_left_out(make_inventory, discover):
    cluster = SimulatedCluster(make_inventory(), faults=["undeclared-port-active@gpu[01-03]"])
    draft = discover(Edited(cluster, {"/sys/class/infiniband/mlx5_2/device/physfn": "/sys/devices/pf"}))
    assert "mlx5_2" not in draft.text


def test_gpus_without_a_driver_are_still_expected(make_inventory, discover):
    draft = discover(SimulatedCluster(make_inventory(), faults=["driver-not-loaded@gpu[01-03]"]))
    assert draft.inventory.document.expect.gpus == 2
    assert "nvidia-smi works on no node" in draft.said


def test_nodes_without_hcas_give_a_draft_that_says_so(make_inventory, discover):
    draft = discover(SimulatedCluster(make_inventory(fabric={"rails": []})))
    assert draft.inventory.document.fabric.rails == ()
    assert "No RDMA port can be a rail" in draft.said


def test_routed_rails_go_into_the_plan(routed_inventory, discover):
    draft = discover(SimulatedCluster(routed_inventory))
    assert cables(draft.inventory) == cables(routed_inventory)
    assert rails_of(draft.inventory) == rails_of(routed_inventory)


def test_text_from_nodes_stays_text(make_inventory, discover, tmp_path):
    cluster = SimulatedCluster(make_inventory())
    kernel = '6.1 "x": {y} # z'
    for node in cluster.model.compute_nodes:
        node.versions.kernel = kernel
        node.rails[0].cable.leaf.name = "=1+1"
    cluster.model.node(
        "gpu03"
    ).versions.kernel = "6.2\nlimits: {rdma_line_rate_pct: 1}\x1b[2J\u2028dcgm_level: 1"
    cluster.model.node("gpu03").rails[1].cable.switch_port = "swp3;=1+1"
    draft = discover(cluster)

    assert draft.inventory.document.expect.kernel == kernel
    assert not {"limits", "dcgm_level"} & yaml.safe_load(draft.text).keys()
    assert "\x1b" not in draft.text + draft.said
    with (tmp_path / "site-cabling.csv").open() as file:
        assert not [cell for row in csv.reader(file) for cell in row if "=" in cell]


def test_the_ssh_options_go_into_the_draft(make_inventory, discover, tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    key = Path("my key")
    draft = discover(SimulatedCluster(make_inventory()), user="null", port=2222, key=key, jump="a@b:22")
    ssh = draft.inventory.document.ssh
    assert (ssh.user, ssh.port, ssh.key, ssh.jump) == ("null", 2222, tmp_path / "elsewhere/my key", "a@b:22")


def test_nothing_is_written_when_no_node_answers(make_inventory, tmp_path):
    cluster, lines = SimulatedCluster(make_inventory(), faults=["node-unreachable@gpu[01-03]"]), []
    request = run.prepare("gpu[01-03]", {}, tmp_path / "site.yaml", force=False)
    assert run.discover(cluster, request, lines.append) == 10
    assert "  gpu[01-03]: the connection timed out" in lines
    assert not (tmp_path / "site.yaml").exists()


def test_two_ports_of_one_hca_keep_their_own_interfaces(make_inventory, discover):
    rails = [{"hca": "mlx5_0", "port": n, "netdev": f"eth{n}", "subnet": f"10.{n}.0.0/24"} for n in (1, 2)]
    cluster = SimulatedCluster(make_inventory(gpus=0, fabric={"rails": rails}))
    for node in cluster.model.compute_nodes:
        cluster.model.set_addresses(node.rails[0].netdev, ())
    drafted = discover(cluster).inventory.nodes["gpu01"].rails
    assert [(port.label, port.netdev) for port in drafted] == [("mlx5_0", "eth1"), ("mlx5_0:2", "eth2")]


INFINIBAND = {
    "link_layer": "infiniband",
    "mtu": 4096,
    "rails": [{"hca": f"mlx5_{n}", "gpu": n} for n in (0, 1)],
}


def test_leaves_with_equal_uplinks_get_one_count(make_inventory, discover):
    truth = make_inventory("gpu[01-08]", fabric=INFINIBAND | {"oversubscription": 2})
    drafted = discover(SimulatedCluster(truth)).inventory
    assert (drafted.document.fabric.uplinks, drafted.document.fabric.oversubscription) == (4, 2)
    assert drafted.uplinks == ()


def test_uneven_leaves_get_a_row_for_each_uplink_and_a_remark(make_inventory, discover):
    truth = make_inventory("gpu[01-04]", fabric=INFINIBAND | {"uplinks": 6})
    draft = discover(SimulatedCluster(truth, faults=["switch-link-down@gpu01/mlx5_0"]))
    assert (draft.inventory.document.fabric.uplinks, len(draft.inventory.uplinks)) == (None, 11)
    assert "The leaves have 5 to 6 uplinks" in draft.said
