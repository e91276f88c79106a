import json
from ipaddress import ip_address

import pytest
from support.node_samples import capture, corpus

from railcheck.tools import Unreadable, sysfs


def files(name, folder):
    return dict(line.removeprefix(folder).split(":", 1) for line in capture(name).splitlines())


def test_a_soft_roce_port():
    values = files("node/sysfs-rxe-excerpt.txt", "/sys/class/infiniband/rxe0/")
    assert sysfs.parse_guid(values["node_guid"]) == "505400fffe000101"
    assert sysfs.parse_state(values["ports/1/state"]) == "ACTIVE"
    assert sysfs.parse_state(values["ports/1/phys_state"]) == "LinkUp"
    assert sysfs.parse_rate_gbps(values["ports/1/rate"]) == 2.5
    assert sysfs.parse_lid(values["ports/1/sm_lid"]) == 0
    assert [sysfs.parse_gid(values[f"ports/1/gids/{index}"]) for index in range(3)] == [
        ip_address("fe80::5054:ff:fe00:101"),
        ip_address("192.168.50.1"),
        None,
    ]


def test_a_gpu_link():
    values = files("gpu/sysfs-gpu.txt", "/sys/bus/pci/devices/0000:00:06.0/")
    assert sysfs.PCIE_GENERATIONS[sysfs.parse_link_speed_gts(values["current_link_speed"])] == 5
    assert sysfs.parse_link_width(values["current_link_width"]) == 16


def test_rates_and_counters_of_an_h100_server():
    values = json.loads(corpus("sysfs/class-infiniband-h100.json"))
    rates = [sysfs.parse_rate_gbps(text) for path, text in values.items() if path.endswith("/rate")]
    assert sorted(rates) == [200] + [400] * 8
    errors = {
        name: sysfs.parse_counter(values[f"mlx5_0/ports/1/counters/{name}"])
        for name in sysfs.ERROR_COUNTER_BITS
    }
    assert errors["port_rcv_errors"] == 14
    assert [name for name in errors if sysfs.is_saturated(name, errors[name])] == [
        "excessive_buffer_overrun_errors"
    ]
    assert all(f"mlx5_0/ports/1/hw_counters/{name}" in values for name in sysfs.LOSS_COUNTERS)


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (sysfs.parse_link_speed_gts, "8 GT/s", 8),
        (sysfs.parse_link_speed_gts, "2.5 GT/s PCIe", 2.5),
        (sysfs.parse_link_speed_gts, "Unknown", None),
        (sysfs.parse_link_width, "0", None),
        (sysfs.parse_link_width, "255", None),
        (sysfs.parse_counter, "N/A (no PMA)", None),
        (sysfs.parse_lid, "0x152", 338),
        (sysfs.parse_aer_total, "Bad TLP 2\nRxErr 1\nTOTAL_ERR_COR 3\n", 3),
        (sysfs.pci_address, "00000000:2F:00.0", "0000:2f:00.0"),
        (sysfs.pci_address, "2f:00.1", "0000:2f:00.1"),
        (sysfs.pci_address, "0008:01:00", "0008:01:00.0"),
        (sysfs.pci_address, "10000:01:00.0", "10000:01:00.0"),
    ],
)
def test_values(parse, text, value):
    assert parse(text) == value


def test_aer_counts_without_their_total_are_not_zero():
    with pytest.raises(Unreadable):
        sysfs.parse_aer_total("RxErr 0\nBadTLP 0")
