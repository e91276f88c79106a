import pytest
from support.node_samples import corpus

from railcheck.tools import Unreadable, lspci


def devices(name):
    return lspci.parse(corpus(f"lspci/{name}.txt"))


def test_bridges_of_one_switch():
    found = devices("h100-one-switch-subtree")
    upstream, downstream = found["0000:16:00.0"], found["0000:17:03.0"]
    assert len(found) == 13
    assert upstream.acs_redirects is False
    assert (downstream.acs_bits, downstream.slot) == (frozenset(), "40")


@pytest.mark.parametrize(
    ("name", "count", "pci", "part_number", "serial"),
    [
        ("connectx3-old-format-hex-dump", 1, "0000:82:00.0", "MCX354A-FCBT", "MT1604K06557"),
        ("esc8000a-connectx7", 1, "0000:21:00.0", "MCX755106AS-HEAT", "MT24216006W0"),
        ("esc8000a-gpu-speed-downgraded", 1, "0000:01:00.0", None, None),
        ("h100-all-mellanox", 12, "0000:1b:00.1", "MCX623106AN-CDAT", "MT2226J24976"),
        ("h100-all-nvidia", 12, "0000:19:00.0", None, None),
        ("h100-width-downgraded-devices", 4, "0000:01:00.1", "BCM95720", None),
    ],
)
def test_identity(name, count, pci, part_number, serial):
    found = devices(name)
    assert len(found) == count
    assert (found[pci].part_number, found[pci].serial) == (part_number, serial)


def test_acs_control_is_read_and_not_the_capability():
    text = corpus("lspci/h100-one-switch-subtree.txt").replace(
        "ACSCtl:\tSrcValid- TransBlk- ReqRedir-", "ACSCtl:\tSrcValid+ TransBlk- ReqRedir+", 1
    )
    found = lspci.parse(text)
    assert found["0000:15:01.0"].acs_bits == {"SrcValid", "ReqRedir"}
    assert [pci for pci, device in found.items() if device.acs_redirects] == ["0000:15:01.0"]


@pytest.mark.parametrize(
    "body",
    [
        "\tCapabilities: <access denied>\n",
        "\t!!! Unknown header type 7f\n",
        "\tCapabilities: [148 v1] Access Control Services\n",
    ],
)
def test_hidden_acs_is_unknown(body):
    device = lspci.parse(f"0001:15:01.0 PCI bridge: Intel\n{body}\n")["0001:15:01.0"]
    assert (device.acs_bits, device.acs_redirects) == (None, None)


def test_lines_without_their_device_are_refused():
    with pytest.raises(Unreadable, match="lists no device"):
        devices("esc8000a-acsctl-grep-excerpt")


def test_argv_asks_for_domains_and_capabilities():
    assert " ".join(lspci.argv("0000:15:01.0")) == "lspci -D -vvv -s 0000:15:01.0"
