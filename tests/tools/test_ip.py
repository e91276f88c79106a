import json
from ipaddress import ip_interface, ip_network

from support.node_samples import capture

from railcheck.tools import ip


def test_interfaces_of_a_guest():
    interfaces = ip.parse_interfaces(capture("node/ip-addr.json"))
    assert list(interfaces) == ["lo", "eth0", "eth1", "eth2"]
    assert interfaces["eth1"] == ip.Interface(
        "eth1", 4200, True, "52:54:00:00:01:01", (ip_interface("192.168.50.1/24"),), None, None
    )


def test_a_bond_and_a_member_without_carrier():
    common = {"mtu": 9000, "addr_info": []}
    bond = {"ifname": "bond0", "flags": ["UP", "LOWER_UP"], "linkinfo": {"info_kind": "bond"}}
    member = {
        "ifname": "eth2",
        "flags": ["NO-CARRIER", "UP"],
        "master": "bond0",
        "linkinfo": {"info_slave_kind": "bond"},
    }
    found = ip.parse_interfaces(json.dumps([bond | common, member | common])).values()
    assert [(each.up, each.kind, each.master) for each in found] == [
        (True, "bond", None),
        (False, None, "bond0"),
    ]


def test_source_rules():
    rules = [
        {"priority": 0, "src": "all", "table": "local"},
        {"priority": 100, "src": "10.0.0.5", "table": "101"},
        {"priority": 101, "src": "10.1.0.0", "srclen": 24, "table": "rail1"},
        {"priority": 102, "not": None, "src": "10.2.0.5", "table": "103"},
    ]
    assert ip.parse_source_rules(json.dumps(rules)) == (
        ip.SourceRule(ip_network("10.0.0.5/32"), "101"),
        ip.SourceRule(ip_network("10.1.0.0/24"), "rail1"),
    )
