import pytest
from support.node_samples import corpus

from railcheck.tools import Unreadable, lldpad
from railcheck.tools.neighbour import Neighbour

SLINGSHOT_PORT = "Interface  26 as ros0p21"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "cisco-nexus-dcbx",
            ("AC3K-51D4-05.local.example.com", "58:f3:9c:81:ad:95", "Ethernet1/14"),
        ),
        ("dell-vrtx", ("Switch POD", "f8:b1:56:15:e6:c6", "gi1/1")),
        ("slingshot-mac-port-id", ("x3000c0r42b0", "02:fe:00:00:xx:xx", SLINGSHOT_PORT)),
    ],
)
def test_neighbour(name, expected):
    assert lldpad.parse(corpus(f"lldptool/{name}.txt"), "eth2") == (Neighbour("eth2", *expected),)


def test_silence_means_no_neighbour():
    assert lldpad.parse("", "eth2") == ()


def test_an_error_is_passed_on():
    with pytest.raises(Unreadable, match="Connection refused"):
        lldpad.parse("connect: Connection refused\n", "eth2")


def test_argv_asks_for_the_neighbour_and_not_the_host():
    assert " ".join(lldpad.argv("eth2")) == "lldptool -t -n -i eth2"
