"""Faults that involve several parts, or where the evidence cannot decide."""

from dataclasses import replace

import pytest
from support.static_suite import edit, infiniband, roce, routed, run

from railcheck.judge.facts import keys, reads
from railcheck.judge.subject import Subject

TOO_SMALL = ("mtu-path-too-small", "the rail's other ports answer small pings, but none of 4200 bytes")


def suspected(result):
    return {name for name, error in result.errors("failed").items() if error.suspected}


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ("gpu-off-bus", "test_gpu_count"),
        ("gpu-ecc-errors", "test_ecc"),
        ("gpu-xid", "test_xid"),
        ("nvlink-down", "test_nvlinks"),
        ("dcgm-failed", "test_dcgm"),
    ],
)
def test_a_failure_names_its_gpu(fault, check):
    result = run(roce(2, dcgm_level=1), f"{fault}@gpu02/gpu1")
    assert result.errors("failed")[f"{check}[gpu02]"].at == Subject("gpu02", gpu=1)


def test_several_gpus_point_at_the_node():
    result = run(roce(2), "nvlink-down@gpu02/gpu0", "nvlink-down@gpu02/gpu1")
    assert result.failed == {
        "test_nvlinks[gpu02]": ("nvlink-down", "GPU 0, 1: 17 NVLinks are active, expected 18")
    }
    assert result.errors("failed")["test_nvlinks[gpu02]"].at is None


def test_failing_memory_is_one_failure():
    faults = (f"{fault}@gpu02/gpu1" for fault in ("hbm-row-remap", "gpu-ecc-errors", "gpu-xid"))
    result = run(roce(2), *faults)
    assert list(result.failed) == ["test_row_remap[gpu02]"]
    assert result.unchecked == {"test_ecc[gpu02]": "hbm-row-remap", "test_xid[gpu02]": "hbm-row-remap"}


def test_one_gpus_bad_row_does_not_hide_anothers_errors():
    result = run(roce(2), "hbm-row-remap@gpu02/gpu1", "gpu-ecc-errors@gpu02/gpu0")
    assert {error.at.gpu for error in result.errors("failed").values()} == {0, 1}


def test_a_tie_suspects_both_nodes():
    result = run(roce(2), "version-mismatch@gpu02:of=cuda")
    assert result.failed["test_version[gpu01-cuda]"][1] == "CUDA version is 12.4, but 1 of 2 nodes has 12.3"
    assert set(result.failed) == suspected(result) == {"test_version[gpu01-cuda]", "test_version[gpu02-cuda]"}


def test_the_inventory_outranks_the_majority():
    result = run(roce(expect={"cuda": "12.4"}), "version-mismatch@gpu[01-03]:of=cuda")
    assert set(result.failed) == {f"test_version[gpu0{n}-cuda]" for n in (1, 2, 3)}


def test_comparisons_do_not_apply_to_one_node():
    result = run(roce(1))
    names = ("version[gpu01-kernel]", "hca_names[gpu01]", "nvlink_pattern[gpu01]", "path_mtu[gpu01-mlx5_0]")
    assert {result.outcome(f"test_{name}") for name in names} == {"not_applicable"}


def test_a_duplicate_address_suspects_both_holders():
    result = run(roce(), "duplicate-ip@gpu02/mlx5_1")
    assert result.failed == {
        "test_ip_unique[gpu02-mlx5_1]": ("duplicate-ip", "10.0.1.3 is also held by gpu03 mlx5_1"),
        "test_ip_unique[gpu03-mlx5_1]": ("duplicate-ip", "10.0.1.3 is also held by gpu02 mlx5_1"),
    }
    assert suspected(result) == set(result.failed)


def test_the_plan_clears_the_rightful_holder():
    result = run(routed(), "duplicate-ip@gpu02/mlx5_1")
    assert set(result.failed) == {"test_ip_address[gpu02-mlx5_1]", "test_ip_unique[gpu02-mlx5_1]"}
    assert result.unchecked["test_ip_unique[gpu03-mlx5_1]"] == "duplicate-ip"


def test_a_port_is_not_credited_with_the_address_of_its_hcas_other_port():
    def move(model):
        one, other = (port.netdev for port in model.node("gpu02").rails)
        model.set_addresses(other, [*other.addresses, *one.addresses])
        model.set_addresses(one, ())

    ports = [{"hca": "mlx5_0", "port": n, "gpu": 0, "subnet": f"10.0.{n}.0/24"} for n in (1, 2)]
    result = run(infiniband(fabric={"rails": ports}, cabling=None), model=move)
    assert result.outcome("test_ip_address[gpu02-mlx5_0]") == "failed"


def test_addresses_in_the_wrong_order():
    def swap(model):
        one, other = (port.netdev for port in model.node("gpu02").rails)
        first, second = one.addresses, other.addresses
        model.set_addresses(one, second)
        model.set_addresses(other, first)

    result = run(roce(), model=swap)
    assert set(result.failed) == {"test_ip_address[gpu02-mlx5_0]", "test_ip_address[gpu02-mlx5_1]"}
    assert result.failed["test_ip_address[gpu02-mlx5_0]"] == (
        "rail-ip-order-mismatch",
        "eth2 has 10.0.1.2/24, expected one in 10.0.0.0/24; it has an address of the rail of mlx5_1",
    )


def test_two_bad_ping_peers_fail_nobody_else():
    result = run(roce(), "mtu-path-too-small@gpu[02-03]/mlx5_1")
    assert result.failed == dict.fromkeys(
        ("test_path_mtu[gpu02-mlx5_1]", "test_path_mtu[gpu03-mlx5_1]"), TOO_SMALL
    )
    assert not suspected(result)


def test_two_nodes_cannot_tell_whose_path_is_too_small():
    result = run(roce(2), "mtu-path-too-small@gpu02/mlx5_1")
    assert (
        suspected(result)
        == set(result.failed)
        == {"test_path_mtu[gpu01-mlx5_1]", "test_path_mtu[gpu02-mlx5_1]"}
    )


def lose_pings(records, node, peers, sizes):
    for peer in peers:
        for full_size in sizes:
            key = keys.ping("mlx5_0", peer, full_size=full_size)
            lost = "3 packets transmitted, 0 received, 100% packet loss\n"
            records[node].outputs[key] = replace(records[node].outputs[key], exit_code=1, stdout=lost)


def test_a_reply_within_the_leaf_does_not_clear_the_uplinks():
    def small_uplinks(records):
        one, other = ("gpu01", "gpu02"), ("gpu03", "gpu04")
        for near, far in ((one, other), (other, one)):
            for node in near:
                lose_pings(records, node, far, [True])

    result = run(roce(), records=small_uplinks)
    failure = ("mtu-path-too-small", "the ports on other leaves answer small pings, but none of 4200 bytes")
    assert result.failed == {f"test_path_mtu[gpu0{n}-mlx5_0]": failure for n in (1, 2, 3, 4)}
    assert suspected(result) == set(result.failed)


@pytest.mark.parametrize("nodes", [3, 4])
def test_fragmented_replies_do_not_clear_a_small_mtu_toward_a_port(nodes):
    def small_toward_gpu03(records):
        for node in records.keys() - {"gpu03"}:
            lose_pings(records, node, ["gpu03"], [True])

    result = run(roce(nodes), records=small_toward_gpu03)
    message = "it answers small pings from the rail's other ports, but none of 4200 bytes"
    assert result.failed == {"test_path_mtu[gpu03-mlx5_0]": ("mtu-path-too-small", message)}
    assert not suspected(result)


def test_no_reply_at_any_size_is_not_an_mtu_fault():
    result = run(
        roce(3), records=lambda records: lose_pings(records, "gpu01", ("gpu02", "gpu03"), [True, False])
    )
    assert result.failed == {
        "test_path_mtu[gpu01-mlx5_0]": ("rail-unreachable", "the rail's other ports answer no ping")
    }


@pytest.mark.parametrize(
    ("inventory", "check", "port"),
    [(roce, "test_lldp_cabling", "Ethernet1/"), (infiniband, "test_infiniband_cabling", "")],
)
def test_crossed_cables_give_planned_and_observed_port(inventory, check, port):
    result = run(inventory(), "miscabled-rail@gpu02/mlx5_1:with=gpu03/mlx5_1")
    one, other = f"leaf0-1 port {port}2", f"leaf1-1 port {port}1"
    assert result.failed == {
        f"{check}[gpu02-mlx5_1]": ("miscabled-rail", f"the cable goes to {other}, but the plan says {one}"),
        f"{check}[gpu03-mlx5_1]": ("miscabled-rail", f"the cable goes to {one}, but the plan says {other}"),
    }


@pytest.mark.parametrize(
    ("inventory", "check"), [(roce, "test_lldp_cabling"), (infiniband, "test_infiniband_cabling")]
)
def test_the_rail_pattern_stands_in_for_a_plan(inventory, check):
    result = run(inventory(cabling=None, fabric={"rail_optimised": True}), "miscabled-rail@gpu02/mlx5_1")
    assert set(result.failed) == {f"{check}[gpu02-mlx5_0]", f"{check}[gpu02-mlx5_1]"}
    assert result.failed[f"{check}[gpu02-mlx5_0]"] == (
        "miscabled-rail",
        "the rail's leaf is leaf01-rail1, but 3 of 4 nodes on these leaves have leaf01-rail0",
    )


def test_a_top_of_rack_design_is_not_rail_optimised():
    def one_leaf_per_node(records):
        for node in records:
            for rail in (0, 1):
                edit(records, node, reads.LLDPD.key, f"leaf01-rail{rail}", f"tor-{node}")

    result = run(roce(2, cabling=None, fabric={"rail_optimised": True}), records=one_leaf_per_node)
    assert result.failed["test_lldp_cabling[gpu01-mlx5_0]"][1] == (
        "every rail goes to tor-gpu01, which is not rail-optimised"
    )


def test_a_card_in_a_lesser_slot_is_below_the_declaration():
    def gen4_slot(model):
        link = model.node("gpu02").rails[0].hca.pci.link
        link.gen = link.max_gen = 4

    message = (
        "the PCIe link from 0000:0c:01.0 to 0000:0e:00.0 runs at 16 GT/s x16, below the declared Gen5 x16"
    )
    assert run(roce(2), model=gen4_slot).failed == {
        "test_pcie_link[gpu02-mlx5_0]": ("pcie-downtrain", message)
    }


def test_a_card_at_another_address():
    def move(model):
        model.node("gpu02").rails[1].hca.pci.bdf = "0000:2f:00.0"

    message = "the PCI address of mlx5_1 is 0000:2f:00.0, but 2 of 3 nodes have 0000:22:00.0"
    assert run(roce(3), model=move).failed == {"test_hca_names[gpu02]": ("hca-names-differ", message)}


def test_a_peer_memory_module_that_cannot_load():
    line = "nvidia_peermem: Unknown symbol ib_register_peer_memory_client (err -2)"

    def log(model):
        model.node("gpu02").kernel_log.append((model.now - 60, line))

    cause, message = run(roce(2), "peermem-missing@gpu02", model=log).failed["test_gpudirect_driver[gpu02]"]
    assert cause == "peermem-ofed-build-mismatch"
    assert message.endswith(line)


def test_raw_ber_and_a_dark_lane():
    def spoil(model):
        one, other = (port.cable for port in model.node("gpu02").rails)
        one.raw_ber, other.rx_power_dbm = "2E-4", (-30,) * 4

    failed = run(roce(2), model=spoil).failed
    assert failed["test_link_quality[gpu02-mlx5_0]"][1].startswith(
        "raw BER is 0.0002, above the limit of 1e-05"
    )
    assert failed["test_link_quality[gpu02-mlx5_1]"][1].startswith(
        "lane 0 receives -30 dBm, below the module's own"
    )
