"""The batches, and the views that the load phase, the bundles and a site's checks read."""

import base64
import gzip

import pytest
from support.static_suite import exchange, gather, infiniband, rails, roce, run

from railcheck.judge.applicability import skip_reason
from railcheck.judge.checking import NotChecked, new_trail
from railcheck.judge.facts import Fleet, Node, keys
from railcheck.judge.subject import Subject
from railcheck.measure.facts import after_batch, first_batch, second_batch
from railcheck.measure.probes import probe_batches
from railcheck.measure.rma_logs import dossier_batch
from railcheck.simulator.cluster import SimulatedCluster


def gathered(inventory, *faults):
    cluster = SimulatedCluster(inventory, faults=faults)
    return cluster, Fleet(inventory, gather(cluster, inventory))


def test_a_part_is_identified_as_the_hardware_is_labelled():
    cluster, fleet = gathered(roce(2))
    node, real = fleet.node("gpu02"), cluster.model.node("gpu02")
    port, card = node.port("mlx5_1"), real.rails[1].hca.card
    assert (node.hostname, node.user, node.boot_id) == ("gpu02", real.user, real.boot_id)
    assert (node.chassis_serial, port.serial, port.cable_serial) == (
        real.serial,
        card.serial,
        real.rails[1].cable.serial,
    )
    assert (port.model, port.slot, port.firmware) == ("ConnectX-7", f"PCIe Slot {card.slot}", card.firmware)
    assert (port.guid, port.mac) == (f"{real.rails[1].guid:#018x}", real.rails[1].netdev.mac)
    assert port.pcie_path == [device.bdf for device in card.functions[0].chain]
    assert (port.gpu.serial, port.gid_index, str(port.address)) == (real.gpus[1].serial, 3, "10.0.1.2/24")


@pytest.mark.parametrize("fault", ["node-unreachable@gpu02", "hca-missing@gpu02/mlx5_1"])
def test_identity_never_raises(fault):
    node = gathered(roce(2), fault)[1].node("gpu02")
    fields = ("pci", "model", "part_number", "serial", "firmware", "slot", "guid", "cable_serial", "mac")
    assert {getattr(node.port("mlx5_1"), name) for name in fields} == {None}
    assert bool(node.software) == bool(node.chassis_serial) == (node.lost is None)
    assert "mlxconfig" not in dict(node.port("mlx5_1").raw_evidence())


def test_a_remembered_fact_cites_its_evidence_again():
    port = gathered(roce(2))[1].node("gpu01").rails[0]
    for _ in range(2):
        with new_trail() as trail:
            assert port.netdev.mtu == 4200
        assert [(node, output.argv[0]) for node, output in trail.outputs] == [("gpu01", "ip")]


def test_a_remembered_refusal_keeps_its_cause():
    port = gathered(roce(2), "port-down@gpu01/mlx5_0")[1].node("gpu01").rails[0]
    for _ in range(2):
        with pytest.raises(NotChecked, match="the port is down") as refusal:
            _ = port.rate_gbps
        assert (refusal.value.cause, refusal.value.at) == ("port-down", port.subject)


@pytest.mark.parametrize("inventory", [roce, infiniband])
def test_a_check_cites_no_other_nodes_evidence(inventory):
    for name, result in run(inventory()).results.items():
        cited = {entry[0] for entry in result.trail.outputs + result.trail.files}
        assert all(node in name for node in cited) or name == "test_switch_links", name


def test_raw_evidence_is_about_one_part_under_the_same_titles():
    one, other = gathered(roce(2), "gpu-busy@gpu01/gpu1")[1].nodes
    of_port, of_gpu = dict(one.rails[1].raw_evidence()), dict(one.gpus[1].raw_evidence())
    assert list(of_port) == list(dict(other.rails[1].raw_evidence()))
    assert one.rails[1].serial in of_port["lspci"]
    assert one.gpus[1].serial in of_gpu["nvidia-smi"]
    text = "".join([*of_port.values(), *of_gpu.values()])
    assert [word for word in ("gpu02", "mlx5_0", one.gpus[0].serial, "python3") if word in text] == []


def test_the_after_record_shows_what_changed():
    inventory = roce(2)
    cluster, fleet = gathered(inventory, "gpu-xid@gpu01/gpu0:code=74")
    before, real = fleet.node("gpu01"), cluster.model.node("gpu01")
    real.rails[0].counters["link_downed"] += 2
    real.log_xid(real.gpus[1], 119, cluster.model.now)
    after = Node(inventory, before.spec, exchange(cluster, {"gpu01": after_batch(before)}, {})["gpu01"])
    new = set(after.kernel_log.hardware_xids()) - set(before.kernel_log.hardware_xids())
    assert [xid.code for xid in new] == [119]
    assert after.rails[0].error_counters["link_downed"] - before.rails[0].error_counters["link_downed"] == 2
    assert (after.boot_id, after.rails[0].link_quality.state) == (before.boot_id, "Active")


def test_the_dossier_has_the_bug_report_only_for_a_gpu():
    cluster, fleet = gathered(roce(2))
    node = fleet.node("gpu01")
    assert list(dossier_batch(node, gpu_report=False).run) == [keys.PREVIOUS_BOOT, keys.BMC_EVENTS]
    outputs = exchange(cluster, {"gpu01": dossier_batch(node, gpu_report=True)}, {})["gpu01"].outputs
    assert b"NVIDIA bug report" in gzip.decompress(base64.b64decode(outputs["nvidia-bug-report"].stdout))


def test_a_node_without_gpus_is_only_asked_whether_it_has_some():
    inventory = roce(2, profile=None, expect={"gpus": 0}, fabric={"rails": rails(gpu=[])})
    node = gathered(inventory)[1].nodes[0]
    first = first_batch(inventory, node.spec)
    assert first.run.pop("nvidia-smi").argv == ("nvidia-smi", "-q")
    assert "nvidia" not in repr([first, second_batch(node)])


def test_unused_gid_slots_are_not_stored():
    files = gathered(roce(2))[1].nodes[0].evidence.record.files
    gids = [content for path, content in files.items() if "/gids/" in path]
    assert len(gids) == 8
    assert all(content.strip("0:") for content in gids)


def test_one_selected_port_is_pinged_with_its_witnesses_only():
    batches = probe_batches(gathered(roce())[1], {"ping": [Subject("gpu01", "mlx5_1")]})
    assert {key.split(":")[1] for batch in batches.values() for key in batch.run} == {"mlx5_1"}
    assert len(batches) == 4


def test_the_fabric_is_discovered_once_per_subnet():
    def runs(fleet):
        return [(name, list(batch.run)) for name, batch in probe_batches(fleet, {"ib-fabric": []}).items()]

    cluster, fleet = gathered(infiniband(2))
    assert runs(fleet) == [("gpu01", ["ib-fabric:0"])]
    for node in cluster.model.compute_nodes:
        node.rails[1].assigned_lid = node.rails[0].assigned_lid
    separate = Fleet(fleet.inventory, gather(cluster, fleet.inventory))
    assert runs(separate) == [("gpu01", ["ib-fabric:0", "ib-fabric:1"])]


def test_traits_answer_for_a_port_a_node_or_the_cluster():
    inventory = roce(2, fabric={"other_hcas": [{"hca": "mlx5_8", "link_layer": "infiniband"}]})
    node = inventory.nodes["gpu01"]
    assert skip_reason(["infiniband"], inventory, node, node.other_ports[0]) is None
    assert skip_reason(["infiniband"], inventory, node, None) == "not on InfiniBand"
    assert skip_reason(["gpus"], inventory, None, None) is None
