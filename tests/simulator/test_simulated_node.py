import base64
import gzip

import pytest

from railcheck.judge.facts import Fleet
from railcheck.measure.gathering import read_facts
from railcheck.measure.rma_logs import dossier_batch
from railcheck.remote.protocol import CONTROLLER, Batch, Lost
from railcheck.tools import dcgmi, ibnetdiscover, kernel_log, ping


def node_facts(cluster, name="n1"):
    inventory = cluster.model.inventory
    return Fleet(inventory, read_facts(cluster, inventory, {name: ""})).node(name)


def test_the_product_reads_a_healthy_node(simulate):
    node = node_facts(simulate())
    port = node.rails[4]
    assert (port.pci, port.slot, port.model) == ("0000:5e:00.0", "PCIe Slot 36", "ConnectX-7")
    assert (port.is_active, port.rate_gbps, port.rdma_mtu, port.gid_index) == (True, 400, 4096, 3)
    assert (str(port.address), port.link_type.current) == ("10.4.0.1/16", "ethernet")
    assert [(heard.switch, heard.port) for heard in node.network.neighbours("eth4")] == [
        ("leaf01-rail4", "swp1")
    ]
    assert node.nvidia.topology.nearest_nics(4) == ("mlx5_4",)
    assert set(node.nvidia.active_nvlinks.values()) == {18}


def test_versions_follow_the_inventorys_patterns(simulate):
    node = node_facts(simulate(expect={"driver": "570.*", "nccl": "2.2[5-7].*", "ofed": "in-box"}))
    assert [node.version(name) for name in ("driver", "nccl", "ofed")] == ["570.1.1", "2.25.1", "in-box"]


def test_identities_outlast_the_seed_but_not_a_replacement(simulate):
    def identities(cluster):
        return [(port.serial, port.guid) for port in node_facts(cluster).rails]

    before, after = identities(simulate()), identities(simulate("part-replaced@n1/mlx5_7", seed=9, count=2))
    assert len(set(before)) == 8
    assert after[:7] == before[:7]
    assert after[7][0] != before[7][0]


def test_a_bond_adds_up_its_members(simulate):
    rails = [{"hca": "mlx5_bond_0", "netdev": "bond0", "subnet": "10.0.0.0/24"}]
    (port,) = node_facts(simulate(fabric={"rails": rails})).rails
    assert (len(port.wires), port.rate_gbps) == (2, 400)


def test_b200_has_management_hcas_that_the_inventory_does_not_declare(simulate):
    reply = simulate(profile="hgx-b200").exchange({"n1": Batch(links=("/sys/class/infiniband/*",))})["n1"]
    assert len(reply.links) == 12


def test_patterns_follow_links_and_skip_unreadable_files(simulate):
    device = "/sys/class/infiniband/mlx5_0"
    batch = Batch(reads=(f"{device}/ports/1/gid_attrs/types/*", f"{device}/device/../class", "/none/*"))
    files = simulate().exchange({"n1": batch})["n1"].files
    assert list(files.values()) == ["IB/RoCE v1", "RoCE v2", "IB/RoCE v1", "RoCE v2", "0x060400"]


def test_fabric_discovery_shows_a_narrow_uplink(simulate, run):
    cluster = simulate("switch-link-degraded@n1", fabric={"link_layer": "infiniband", "mtu": 4096})
    fabric = ibnetdiscover.parse(run(cluster, "n2", *ibnetdiscover.argv("mlx5_0"), sudo=True).stdout)
    assert fabric.complete
    assert sorted(link.gbps for link in fabric.links) == [200] + [400] * (2 * 4 * 8 - 1)


@pytest.mark.parametrize(
    ("fault", "result"),
    [
        ("lldpad@n2", "replied"),
        ("mtu-mismatch-hosts@n1", "too-big-locally"),
        ("mtu-path-too-small@n2", "no-reply"),
        ("miscabled-rail@n3:with=n2/mlx5_0", "replied"),
        ("miscabled-rail@n2", "no-reply"),
        ("node-unreachable@n2", "no-reply"),
    ],
)
def test_ping_follows_cables_and_mtus(simulate, run, fault, result):
    assert ping.parse(run(simulate(fault), "n1", *ping.argv("eth0", "10.0.0.2", 4200)).text) == result


def test_an_xid_is_in_the_log_of_its_own_boot(simulate, run):
    cluster = simulate("gpu-xid@n[1-2]/gpu2:code=74", "node-rebooted@n2")

    def codes(node, argv):
        return [xid.code for xid in kernel_log.parse(run(cluster, node, *argv, sudo=True).stdout).xids]

    assert [codes(node, kernel_log.ARGV) for node in ("n1", "n2")] == [[74], []]
    assert [codes(node, kernel_log.PREVIOUS_BOOT_ARGV) for node in ("n1", "n2")] == [[], [74]]


def test_dcgm_names_the_gpu(simulate, run):
    output = run(simulate("dcgm-failed@n1/gpu3"), "n1", *dcgmi.argv(2), timeout_s=900)
    assert [failure.gpu for failure in dcgmi.parse(output.stdout).failures] == [3]


def test_the_dossier_has_a_real_archive(simulate):
    cluster = simulate()
    outputs = cluster.exchange({"n1": dossier_batch(node_facts(cluster), gpu_report=True)})["n1"].outputs
    assert all(output.ok for output in outputs.values())
    assert b"NVSMI LOG" in gzip.decompress(base64.b64decode(outputs["nvidia-bug-report"].stdout))


def test_commands_that_cannot_run_say_why(simulate, run):
    cluster = simulate("sudo-missing@n1", nccl={"login_node": "login"})
    assert run(cluster, "n1", "dmidecode", sudo=True).problem == "no-sudo"
    assert run(cluster, "n1", "nonesuch").problem == "missing"
    assert run(cluster, CONTROLLER, "nvidia-smi").problem == "missing"
    assert run(cluster, "login", "hostname").stdout == "login\n"


def test_a_node_can_die_in_the_middle_of_a_run(simulate):
    cluster = simulate("node-unreachable@n1:after=2")
    lost = [isinstance(cluster.exchange({"n1": Batch()})["n1"], Lost) for _ in range(4)]
    assert lost == [False, False, True, True]
