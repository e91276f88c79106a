import pytest
from support.node_samples import corpus

from railcheck.tools import Unreadable, mlxlink


def test_json_with_module_and_counters():
    link = mlxlink.parse(corpus("mlxlink/mft4.34-400g-dr4-module-counters.json"))
    assert (link.state, link.cable_serial) == ("Active", "S00XXX000000")
    assert (link.raw_ber, link.effective_ber, link.effective_errors, link.symbol_ber) == (
        5e-10,
        15e-255,
        0,
        None,
    )
    assert link.raw_errors_by_lane == (3017647, 15132549, 7368641, 9233545)
    assert (link.rx_power_dbm, link.rx_power_range_dbm) == ((3.583, 3.253, 3.233, 2.658), (-9.914, 6.999))
    assert link.gauge("Temperature [C]") == mlxlink.Gauge((61,), (-10, 80))
    assert (link.words("Rx LOS [per lane]"), link.words("SNR Host Lanes [dB]")) == (("0",) * 4, ())


@pytest.mark.parametrize("name", ["mft4.22-ethernet-100g", "mft4.24-ib-hdr-2x-option-error"])
def test_text_without_counters_gives_no_error_rate(name):
    link = mlxlink.parse(corpus(f"mlxlink/unattributed-{name}.txt"))
    assert link.state == "Active"
    assert (link.raw_ber, link.effective_ber, link.effective_errors) == (None, None, None)


def test_text_counters():
    link = mlxlink.parse(corpus("mlxlink/unattributed-mft4.24-ib-counters-grep-excerpt.txt"))
    assert (link.state, link.raw_ber) == (None, 1e-7)
    assert (link.symbol_ber, link.symbol_errors) == (15e-255, 0)
    assert link.raw_errors_by_lane == (32379149, 224947)


def test_coloured_text_of_a_port_that_is_down():
    link = mlxlink.parse(
        "State  : \x1b[31mPolling\x1b[0m\nRaw Physical BER : N/A\nRx Power Current [dBm] : N/A\n"
    )
    assert (link.state, link.raw_ber, link.rx_power_dbm) == ("Polling", None, ())


def test_a_rate_that_no_limit_could_exceed_is_refused_and_costs_no_other_field():
    link = mlxlink.parse("State : Active\nEffective Physical BER : nan\nRaw Physical BER : 1E-7\n")
    assert link.raw_ber == 1e-7
    with pytest.raises(Unreadable, match="Effective Physical BER as 'nan'"):
        _ = link.effective_ber


def test_a_warning_before_the_document():
    text = '-W- Cable is old\n{"result": {"output": {"Operational Info": {"State": "Active"}, "M": 0}}}'
    assert mlxlink.parse(text).state == "Active"


def test_pcie_counters():
    counters = mlxlink.parse_pcie("RX Errors : 0\nTX Errors : 9\nCRC Error dllp : 2\nCRC Error tlp : 31\n")
    assert [counters.count(name) for name in mlxlink.PCIE_COUNTERS] == [31, 2, 0, 9]
    assert " ".join(mlxlink.pcie_argv("0000:5e:00.0")) == "mlxlink -d 0000:5e:00.0 --port_type PCIE -c --json"
    with pytest.raises(Unreadable, match="no PCIe counters"):
        mlxlink.parse_pcie("State : Active\n")


def test_a_failure_is_passed_on():
    with pytest.raises(Unreadable, match="No such device"):
        mlxlink.parse('{"result": {"output": "N/A"}, "status": {"code": 1, "message": "No such device"}}')


def test_only_a_second_port_is_named():
    assert " ".join(mlxlink.argv("0000:5e:00.0")) == "mlxlink -d 0000:5e:00.0 -m -c --json"
    assert " ".join(mlxlink.argv("0000:5e:00.0", 2, "mstlink")) == "mstlink -d 0000:5e:00.0 -p 2 -m -c --json"
