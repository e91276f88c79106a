import pytest

from railcheck.inventory.switch_names import same_port, same_switch


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ("leaf1", " LEAF1.pod.example", True),
        ("leaf1", "leaf10", False),
        ("10.0.0.1", "10.0.0.2", False),
        ("1c34.da00.0001", "1c34.da00.0002", False),
    ],
)
def test_same_switch(a, b, same):
    assert same_switch(a, b) is same


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ("Eth1/1", "Ethernet1/1", True),
        ("Et1/1", "ETHERNET 1/01", True),
        ("Hu0/0/1", "HundredGigE0/0/1", True),
        ("Port 7", "7", True),
        ("Eth1/1", "Eth1/10", False),
        ("Eth1/1", "Eth11", False),
        ("swp1", "swp1s0", False),
        ("et-0/0/1", "xe-0/0/1", False),
    ],
)
def test_same_port(a, b, same):
    assert same_port(a, b) is same


def test_an_accent_matches_however_it_is_encoded():
    assert same_switch("salle-\u00e9", "salle-e\u0301")
