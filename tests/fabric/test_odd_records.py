"""One odd record, or a failing exit code beside a usable answer, costs only the checks that need it."""

import json
from dataclasses import replace

import pytest
from support.static_suite import edit, roce, run

from railcheck.judge.facts import keys, reads
from railcheck.tools import Unreadable, dmidecode, ip, mlxconfig

TABLE = "Configurations:  Default  Current  Next Boot\n"
FAILED = "-E- Failed to query the following TLVs: nv_host_chaining\n"


def edit_json(records, key, change):
    output = records["gpu02"].outputs[key]
    change(document := json.loads(output.stdout))
    records["gpu02"].outputs[key] = replace(output, stdout=json.dumps(document))


def unchecked(records):
    result = run(roce(3), records=records)
    assert result.failed == {}
    return set(result.unchecked)


@pytest.mark.parametrize("tool", ["ibv_devinfo", "mlxconfig", "mlxlink", "mlnx_qos", "dmidecode"])
def test_a_failure_after_the_answer(tool):
    def fail(records):
        outputs = records["gpu02"].outputs
        for key in [key for key in outputs if key.startswith(tool)]:
            outputs[key] = replace(outputs[key], exit_code=1, stderr=FAILED)

    result = run(roce(2), records=fail)
    assert (result.failed, result.unchecked) == ({}, {})
    assert result.fleet.node("gpu02").server.slots


def test_a_device_that_is_described_in_part():
    def cut(records):
        edit(records, "gpu02", reads.DEVINFO.key, "hca_id:\tmlx5_1", "hca_id:\tmlx5_1\nhca_id:\tother")

    assert unchecked(cut) == {"test_mtu[gpu02-mlx5_1]"}


def test_a_neighbour_without_a_port():
    def spoil(document):
        (entry,) = (each for each in document["lldp"][0]["interface"] if each["name"] == "eth3")
        del entry["port"]

    found = unchecked(lambda records: edit_json(records, reads.LLDPD.key, spoil))
    assert found == {"test_lldp_neighbour[gpu02-mlx5_1]", "test_lldp_cabling[gpu02-mlx5_1]"}


def test_an_interface_in_an_unknown_form_is_not_a_missing_one():
    def spoil(document):
        document += [{}, {"ifname": "tunnel0"}]
        for entry in document:
            entry.get("addr_info", []).append({})
            if entry.get("ifname") == "eth3":
                del entry["mtu"]

    found = unchecked(lambda records: edit_json(records, reads.INTERFACES.key, spoil))
    assert "test_ip_address[gpu02-mlx5_1]" in found
    assert [name for name in found if "gpu02-mlx5_1" not in name] == []


def test_a_gid_slot_that_cannot_be_read():
    def spoil(records):
        for slot, hca in ((1, "mlx5_0"), (3, "mlx5_1")):
            records["gpu02"].files[f"{keys.RDMA_DEVICES}/{hca}/ports/1/gids/{slot}"] = "?"

    assert unchecked(spoil) == {"test_roce_gid[gpu02-mlx5_1]"}


def test_pfc_is_judged_where_the_trust_mode_is_not_shown():
    def spoil(records):
        edit(records, "gpu02", reads.qos("eth2").key, "trust state: dscp", "trust state is not supported")

    inventory, check = roce(2, expect={"qos": {"trust": "dscp", "pfc": [3]}}), "test_qos[gpu02-mlx5_0]"
    assert run(inventory, records=spoil).outcome(check) == "not_checked"
    assert (
        run(inventory, "roce-flow-control-off@gpu02", records=spoil).failed[check][0]
        == "roce-flow-control-off"
    )


@pytest.mark.parametrize(("level", "outcome"), [(None, "failed"), (2, "failed"), (3, "passed")])
def test_a_port_that_trusts_pcp_needs_the_service_level(level, outcome):
    inventory = roce(1, expect={"qos": {"trust": "pcp", "pfc": [3]}}, fabric={"service_level": level})
    assert run(inventory).outcome("test_qos[gpu01-mlx5_0]") == outcome


def test_mlxconfig_rows_stand_alone():
    rows = "LINK_TYPE_P1  IB(1)  IB(1)  NEW(7)\nLINK_TYPE_P2  IB(1)  IB(1)  ETH(2)\n"
    assert mlxconfig.parse(TABLE + rows + FAILED) == {2: mlxconfig.LinkType("infiniband", "ethernet")}
    with pytest.raises(Unreadable, match="may have one"):
        mlxconfig.parse(f"{TABLE}NUM_OF_VFS  8  8  8\nThe '*' shows parameters\n{FAILED}")


def test_a_slot_with_an_odd_address():
    text = "".join(
        f"Handle 0x09, DMI type 9, 17 bytes\nSlot\n\tDesignation: Slot {n}\n\tBus Address: {address}\n\n"
        for n, address in enumerate(["OUT OF SPEC", "0000:5e:00.0"])
    )
    assert dmidecode.parse(text).slots == {"0000:5e:00.0": "Slot 1"}


def test_only_rules_that_are_asked_before_the_main_table_count():
    rules = [{"priority": 5}, *({"priority": n, "src": "10.0.0.1", "table": n} for n in (100, 40000))]
    assert [rule.table for rule in ip.parse_source_rules(json.dumps(rules))] == ["100"]
