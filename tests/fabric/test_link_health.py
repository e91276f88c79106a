"""What each field of mlxlink means for acceptance."""

import json
from dataclasses import replace

import pytest
from support.node_samples import corpus
from support.shared import CHECKOUT
from support.static_suite import edit, gather, infiniband, roce, run, suite

from railcheck.judge.checking import Failure, NotChecked
from railcheck.judge.facts import Fleet, keys, reads
from railcheck.simulator.cluster import SimulatedCluster

BOND = {"rails": [{"hca": "mlx5_bond_0", "netdev": "bond0", "gpu": 0, "subnet": "10.0.0.0/24"}]}
BOND_CHECK = "test_link_quality[gpu02-mlx5_bond_0]"


def sample(name):
    return (CHECKOUT / f"tests/samples/network/mlxlink-{name}.json").read_text()


def judged(text=None, fields=(), inventory=roce):
    """None for a pass. Without `text`, of what the simulator prints."""
    inventory, key = inventory(1), keys.mlxlink("mlx5_0")
    records = gather(SimulatedCluster(inventory), inventory)
    output = records["gpu01"].outputs[key]
    document = json.loads(text or output.stdout)
    for name, value in dict(fields).items():
        (section,) = (each for each in document["result"]["output"].values() if name in each)
        section[name] = {"values": value} if isinstance(value, list) else value
    records["gpu01"].outputs[key] = replace(output, stdout=json.dumps(document))
    try:
        suite()["test_link_quality"](Fleet(inventory, records).node("gpu01").rails[0])
    except (Failure, NotChecked) as error:
        return error
    return None


@pytest.fixture(params=["simulated", "real"])
def healthy(request):
    return corpus("mlxlink/mft4.34-400g-dr4-module-counters.json") if request.param == "real" else None


@pytest.mark.parametrize(
    ("field", "value", "cause", "words"),
    [
        ("State", "Polling", "link-flap", "in state Polling"),
        ("Loopback Mode", "PHY Local Loopback", "link-loopback", "loopback mode is PHY Local Loopback"),
        ("Status Opcode", "15", "link-errors", "status opcode 15"),
        ("Status Opcode", "1030", "link-fault", "status opcode 1030"),
        ("Temperature [C]", "83 [-10..80]", "transceiver-hot", "temperature is 83 °C"),
        ("Voltage [mV]", "2800 [2970..3630]", "transceiver-fault", "supply voltage is 2800 mV"),
        ("Bias Current [mA]", "265,265,490,248 [40..480]", "transceiver-fault", "lane 2's laser bias"),
        ("Tx Power Current [dBm]", "2,-9,1,1 [-6.9..7]", "transceiver-fault", "lane 1's transmit power"),
        ("Rx Power Current [dBm]", "7.5,7.4,7.4,7.4 [-9.9..7]", "transceiver-fault", "lane 0 receives 7.5"),
        ("Rx Power Current [dBm]", "-40,-12,-40,-40 [-9.9..7]", "dirty-optics", "lane 1 receives -12"),
        ("Module State", "Fault state", "transceiver-fault", "Module State Fault state"),
        ("DataPath state [per lane]", ["DPActivated", "DPInit"], "transceiver-fault", "DPInit on lane 1"),
        ("Error Code Response", "ConfigRejectedInvalidSI", "transceiver-fault", "ConfigRejectedInvalidSI"),
        ("Module FW Fault", "1", "transceiver-fault", "Module FW Fault 1"),
        ("DataPath FW Fault", "1", "transceiver-fault", "DataPath FW Fault 1"),
        *(
            (f"{flag} [per lane]", ["0", "0", "1", "0"], "transceiver-fault", f"{flag} 1 on lane 2")
            for flag in ("Tx Fault", "Tx LOS", "Tx CDR LOL", "Rx LOS", "Rx CDR LOL", "Tx Adaptive EQ Fault")
        ),
        ("Effective Physical BER", "3E-12", "link-errors", "effective BER is 3e-12"),
    ],
)
def test_a_bad_field_fails_even_beside_an_unreadable_one(healthy, field, value, cause, words):
    error = judged(healthy, {field: value, "Physical state": "?", "Raw Physical BER": "?"})
    assert (type(error), error.cause) == (Failure, cause)
    assert words in str(error)


@pytest.mark.parametrize(
    "field",
    [
        *("State", "Physical state", "Status Opcode", "Module State", "Module FW Fault", "Temperature [C]"),
        *("Rx Power Current [dBm]", "Effective Physical BER", "Raw Physical BER"),
    ],
)
def test_an_unknown_value_neither_passes_nor_fails(healthy, field):
    error = judged(healthy, {field: "Novel"})
    assert (type(error), error.cause) == (NotChecked, "output-unreadable")
    assert "'Novel'" in str(error)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"Status Opcode": "1023", "FEC": "A new code", "Speed": "1600G"},
        {"Temperature [C]": "N/A [N/A..N/A]", "Module State": "N/A", "Tx Fault [per lane]": ["N/A"]},
        {"Rx Power Current [dBm]": "-40,-40,-40,-40 [-9.9..7]", "Bias Current [mA]": "0,0,0,0 [40..480]"},
        {"Rx Power Current [dBm]": "1,-40,-40,-40 [-9.9..7]", "Rx LOS [per lane]": ["0", "1", "1", "1"]},
        {"Cable Type": "Passive copper cable", "Module State": "LowPwr state"},
    ],
)
def test_healthy_forms(healthy, fields):
    assert judged(healthy, fields) is None


@pytest.mark.parametrize("inventory", [roce, infiniband])
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("bad-signal-a", "the firmware reports status opcode 15: Bad signal integrity"),
        ("ndr-symbol-errors", "symbol BER is 5e-13, above the limit of 1e-13"),
        ("ndr-corrected-by-retransmission", "None"),
        ("one-optical-lane", "None"),
    ],
)
def test_samples(inventory, name, message):
    assert str(judged(sample(name), inventory=inventory)).partition(" (")[0] == message


@pytest.mark.parametrize("speed", ["IB-EDR", "400G"])
def test_a_link_that_resends_nothing_is_judged_by_its_effective_ber(speed):
    assert "effective BER is 3e-12" in str(
        judged(sample("ndr-corrected-by-retransmission"), {"Speed": speed})
    )


def test_the_second_member_of_a_bond_is_judged():
    result = run(roce(2, fabric=BOND, cabling=None), "dirty-optics@gpu02:member=2")
    assert list(result.failed) == [BOND_CHECK]
    assert result.failed[BOND_CHECK][1].startswith("bond member ens32f1: lane 1 receives -2.9 dBm")
    assert "-2.900" in dict(result.fleet.node("gpu02").rails[0].raw_evidence())["mlxlink"]


def test_the_second_members_pcie_errors_and_link_mode():
    def spoil(model):
        model.node("gpu02").rails[0].hca.card.functions[1].fatal_errors = 1

    def change_mode(records):
        (key,) = (key for key in records["gpu02"].outputs if key.startswith("mlxconfig:"))
        row = next(line for line in records["gpu02"].outputs[key].stdout.splitlines() if "_P2" in line)
        edit(records, "gpu02", key, row, "LINK_TYPE_P2 IB(1) ETH(2) IB(1)")

    result = run(roce(2, fabric=BOND, cabling=None), model=spoil, records=change_mode)
    assert sorted(cause for cause, _ in result.failed.values()) == ["link-mode-pending", "pcie-errors"]


def test_an_older_run_read_one_member_and_says_so():
    def forget(records):
        links = records["gpu02"].links
        records["gpu02"].links = {path: to for path, to in links.items() if not path.startswith(keys.NETDEVS)}

    result = run(roce(2, fabric=BOND, cabling=None), records=forget).results[BOND_CHECK]
    assert result.outcome == "passed"
    assert "Only one member" in result.trail.notes[0]


@pytest.mark.parametrize("rate_gbps", [100, 400])
@pytest.mark.parametrize("inventory", [roce, infiniband])
def test_every_form_of_a_healthy_server_is_accepted(inventory, rate_gbps):
    result = run(inventory(8, fabric={"rate_gbps": rate_gbps}))
    assert (result.failed, result.unchecked) == ({}, {})


def test_an_interface_that_is_set_down_is_not_a_bad_cable():
    result = run(roce(3), "interface-down@gpu02/mlx5_1")
    message = "the port is DOWN (Disabled): eth3 is set down"
    assert result.failed == {"test_port_state[gpu02-mlx5_1]": ("interface-down", message)}
    assert set(result.unchecked.values()) == {"interface-down"}


def test_a_bonds_member_that_is_set_down_is_not_a_slow_cable():
    def set_down(records):
        output = records["gpu02"].outputs[reads.INTERFACES.key]
        listing = [
            each | {"flags": []} if each["ifname"] == "ens32f1" else each
            for each in json.loads(output.stdout)
        ]
        records["gpu02"].outputs[reads.INTERFACES.key] = replace(output, stdout=json.dumps(listing))

    assert run(roce(2, fabric=BOND, cabling=None), records=set_down).failed == {
        "test_link_rate[gpu02-mlx5_bond_0]": ("interface-down", "the bond's member ens32f1 is set down")
    }
