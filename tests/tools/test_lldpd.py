import pytest
from support.node_samples import capture, corpus

from railcheck.tools import Unreadable, lldpd
from railcheck.tools.neighbour import Neighbour


@pytest.mark.parametrize(
    ("name", "count", "index", "expected"),
    [
        ("json-arista-masked.json", 2, 1, ("enp225s0f0", "rscfee4001", "ifname_value")),
        ("json-cumulus-interface-object.json", 3, 2, ("p1", "RNO1-M03-B17-IPMI-01", "swp7")),
        ("json-h3c-two-interfaces.json", 2, 1, ("eth0", "CL-RLF233", "FourHundredGigE1/0/98")),
        ("json-sonic-host-33-neighbours.json", 33, 1, ("Ethernet0", "switch13", "Ethernet1")),
        ("json-two-mgmt-addresses.json", 1, 0, ("eth1", "TJWQHY_D2_401-C-01-47.VEGS0-0-50", "ethernet12a")),
        ("json0-virtual-arista.json", 2, 1, ("swp4", "leaf04", "Ethernet5")),
        ("keyvalue-cisco-ios.txt", 1, 0, ("eno1", "s35-b12.dc3", "Gi1/0/29")),
        ("keyvalue-cumulus.txt", 2, 0, ("eno1", "toto-chassis.dc42", "swp46")),
        ("keyvalue-juniper-qfx.txt", 2, 1, ("eth1", "sw-filer-f05.dc42", "xe-0/0/1")),
        ("plain-cumulus-sn5600.txt", 1, 0, ("net1", "cumulus", "swp4s1")),
    ],
)
def test_neighbours(name, count, index, expected):
    found = lldpd.parse(corpus(f"lldpctl/{name}"))
    assert len(found) == count
    assert (found[index].interface, found[index].switch, found[index].port) == expected


def test_two_rails_on_one_leaf():
    assert lldpd.parse(capture("node/lldpctl-json0.txt")) == (
        Neighbour("eth1", "leaf01", "36:6f:a8:eb:6c:24", "t11"),
        Neighbour("eth2", "leaf01", "36:6f:a8:eb:6c:24", "t12"),
    )


def test_a_nameless_switch_with_a_mac_as_port_id():
    text = """{"lldp": {"interface": {"eth1": {"chassis": {"id": {"type": "mac", "value": "02:01"}},
        "port": {"id": {"type": "mac", "value": "02:02"}, "descr": "swp3"}}}}}"""
    assert lldpd.parse(text) == (Neighbour("eth1", None, "02:01", "swp3"),)


def test_an_interface_name_with_a_dot():
    text = corpus("lldpctl/keyvalue-cisco-ios.txt").replace("eno1", "eno1.140")
    assert lldpd.parse(text)[0].interface == "eno1.140"


@pytest.mark.parametrize("text", ['{"lldp": [{}]}', '{"lldp": {}}', "------\nLLDP neighbors:\n------\n"])
def test_no_neighbours(text):
    assert lldpd.parse(text) == ()


def test_a_daemon_that_is_down_is_not_a_missing_neighbour():
    with pytest.raises(Unreadable, match="unable to connect"):
        lldpd.parse("[WARN/control] unable to connect to socket /run/lldpd.socket: No such file\n")
