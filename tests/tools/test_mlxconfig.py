import pytest
from support.node_samples import corpus

from railcheck.tools import Unreadable, mlxconfig
from railcheck.tools.mlxconfig import LinkType

HEADER = "Configurations:      Default     Current     Next Boot\n"


@pytest.mark.parametrize(
    ("name", "current"),
    [("query-e-changed-rows-excerpt", "ethernet"), ("query-connectx7-grep-excerpt", None)],
)
def test_link_type(name, current):
    assert mlxconfig.parse(corpus(f"mlxconfig/{name}.txt")) == {1: LinkType(current, "ethernet")}


def test_a_pending_change_on_the_second_port():
    rows = "     LINK_TYPE_P1  IB(1)  IB(1)  IB(1)\n*    LINK_TYPE_P2  IB(1)  IB(1)  ETH(2)\n"
    assert mlxconfig.parse(HEADER + rows) == {
        1: LinkType("infiniband", "infiniband"),
        2: LinkType("infiniband", "ethernet"),
    }


def test_an_ethernet_only_card_has_no_setting():
    text = f"Description:  ConnectX-6 Dx EN adapter card; 100GbE; Dual-port\n{HEADER}  NUM_OF_VFS  8  8  8\n"
    assert mlxconfig.parse(text) == {}


def test_a_listing_with_the_setting_cut_out_is_not_an_ethernet_only_card():
    with pytest.raises(Unreadable, match="may have one"):
        mlxconfig.parse(corpus("mlxconfig/query-connectx7-excerpt.txt"))


def test_an_error_is_passed_on():
    with pytest.raises(Unreadable, match="Failed to open"):
        mlxconfig.parse("-E- Failed to open the device\n")


def test_argv():
    assert " ".join(mlxconfig.argv("0000:5e:00.0", "mstconfig")) == "mstconfig -d 0000:5e:00.0 -e query"
    assert mlxconfig.set_argv("0000:5e:00.0", 2, "ethernet")[-3:] == ("-y", "set", "LINK_TYPE_P2=2")
