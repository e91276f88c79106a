"""The parsers and forms that are otherwise tested only on the corpus, or only through the simulator."""

from collections import Counter

import pytest
from support.node_samples import capture
from support.shared import CHECKOUT

from railcheck.tools import (
    Unreadable,
    dmidecode,
    host_addresses,
    ibnetdiscover,
    ip,
    ip_settings,
    kubernetes,
    lldp_settings,
    lldpad,
    lldpd,
    memlock,
    mlnx_qos,
    nccl_tests,
    ping,
    systemctl,
    versions,
)
from railcheck.tools.ib_fabric import End
from railcheck.tools.neighbour import Neighbour


def sample(name):
    return (CHECKOUT / "tests/samples/node" / name).read_text()


@pytest.mark.parametrize("form", ["json", "keyvalue", "plain"])
def test_lldpctl(form):
    assert lldpd.parse(capture(f"node/lldpctl-{form}.txt")) == (
        Neighbour("eth1.140", "leaf01", "02:00:00:00:0a:46", "swp46"),
        Neighbour("eth2", "leaf01", "02:00:00:00:0a:46", "swp47"),
    )


def test_lldptool():
    neighbour = Neighbour("eth2", "leaf01-rail0", "02:00:00:00:0a:01", "Ethernet1/7")
    assert lldpad.parse(sample("lldptool.txt"), "eth2") == (neighbour,)


def test_lldp_settings():
    assert lldp_settings.parse_lldpd_port_ids(capture("node/lldpcli-configuration.txt")) == "ifname"
    assert lldp_settings.parse_lldpad_status("adminStatus=rxtx\n") == "rxtx"


def test_ibnetdiscover_of_a_whole_fabric():
    fabric = ibnetdiscover.parse(capture("ibsim/healthy-ndr.ibnetdiscover.txt"))
    assert fabric.complete
    assert [link.gbps for link in fabric.links] == [400] * 20
    ends = (
        End("0200bb0000000210", "gpu02 mlx5_1", 1, "hca"),
        End("0200aa0000000210", "MF0;leaf2:MQM9700/U1", 2, "switch"),
    )
    assert ends in [link.ends for link in fabric.links]


def test_ibnetdiscover_with_one_narrow_link():
    links = ibnetdiscover.parse(capture("ibsim/narrow-link.ibnetdiscover.txt")).links
    assert Counter(link.gbps for link in links) == {200: len(links) - 1, 50: 1}


def test_ibnetdiscovers_table_of_ports():
    (link,) = ibnetdiscover.parse(sample("ibnetdiscover-ports.txt")).links
    assert (link.gbps, link.ends[1]) == (400, End("0200aa0000000200", "leaf1", 7, "switch"))


def test_dmidecode():
    server = dmidecode.Server("Example 8U", "SYS0001", "CHS0001", {"0000:1a:00.0": "Riser 1 Slot A"})
    assert dmidecode.parse(sample("dmidecode.txt")) == server


def test_mlnx_qos():
    qos = mlnx_qos.Qos("dscp", frozenset({4}), {dscp: dscp // 8 for dscp in range(64)})
    assert mlnx_qos.parse(sample("mlnx_qos.txt")) == qos


@pytest.mark.parametrize("result", ["replied", "no-reply", "too-big-locally"])
def test_ping(result):
    assert ping.parse(capture(f"node/ping-{result}.txt")) == result


def test_routes():
    routes = ip_settings.parse_routes(capture("node/ip-route.json"), version=4)
    assert [(str(each.destination), each.interface, each.gateway, each.table) for each in routes] == [
        ("10.9.0.0/16", "eth1.140", "10.0.0.2", "4700"),
        ("10.9.0.0/16", "eth2", "10.0.1.2", "4700"),
        ("0.0.0.0/0", "eth1.140", "10.0.0.2", "main"),
        ("10.0.0.0/24", "eth1.140", None, "main"),
        ("10.0.1.0/24", "eth2", None, "main"),
    ]


def test_interfaces():
    text = capture("node/ip-addr.json")
    assert ip.parse_names(text) == ["lo", "eth0", "eth1", "eth2"]
    assert ip_settings.parse_link_flags(text)["eth1"] == ip_settings.LinkFlags(True, None)
    addresses = {each.interface: str(each.address) for each in host_addresses.parse(text)}
    assert (list(addresses), addresses["eth1"]) == (["eth0", "eth1", "eth2"], "192.168.50.1/24")


def test_two_runs_of_nccl_tests():
    runs = nccl_tests.parse_all(capture("nccl/one-gpu.txt") + capture("nccl/socket-2rank-info.txt"))
    assert [run.ranks for run in runs] == [1, 2]


def test_kubectl():
    job = kubernetes.parse_status(sample("kubectl-status.txt"))["pair-1"]
    assert (job.launcher.node, job.launcher.exit_code) == ("gpu01", 3)
    assert [(pod.started, pod.waiting) for pod in job.workers] == [(False, "ImagePullBackOff")]


def test_systemctl():
    assert systemctl.parse_state("inactive\n") == "inactive"
    with pytest.raises(Unreadable, match="not been booted"):
        systemctl.parse_state("System has not been booted with systemd as init system (PID 1).\n")


@pytest.mark.parametrize(
    ("effective", "is_exempt"), [("000001ffffffffff", True), ("00000000a80425fb", False)]
)
def test_capabilities(effective, is_exempt):
    status = f"Name:\tsh\nCapPrm:\t000001ffffffffff\nCapEff:\t{effective}\n"
    assert memlock.parse_is_exempt(status) is is_exempt


def test_nccls_banner():
    assert versions.parse_nccl_banner("NCCL version 2.28.9\n") == "2.28.9"
