from collections import Counter

import pytest
from support.node_samples import corpus

from railcheck.tools import Unreadable, ibnetdiscover
from railcheck.tools.ib_fabric import End, Link


def test_a_whole_fabric_has_each_cable_once():
    fabric = ibnetdiscover.parse(corpus("ibnetdiscover/qdr-8-switches.txt"))
    assert fabric.complete
    assert Counter((link.speed, link.gbps) for link in fabric.links) == {("QDR", 40): 145, ("FDR10", 40): 47}
    hca = End("24be05ffff98bb40", "booster2 mlx4_0", 2, "hca")
    assert Link((hca, End("f4521403001167a0", "MF0;ib6:SX6036/U1", 1, "switch")), 4, "QDR") in fabric.links


def test_an_excerpt_is_incomplete():
    fabric = ibnetdiscover.parse(corpus("ibnetdiscover/ndr-two-leaves-excerpt.txt"))
    assert not fabric.complete
    assert [link.gbps for link in fabric.links] == [400] * 67
    assert fabric.links[0].ends == (
        End("e09d7303007a4bd8", "a08-p1-dgx-04-c01 mlx5_5", 1, "hca"),
        End("2c5eab0300b87b40", "MF0;A09-P1-IBLEAF-04-04:MQM9701/U1", 1, "switch"),
    )


def test_the_port_table_without_its_unconnected_ports():
    links = ibnetdiscover.parse(corpus("ibnetdiscover/ports-format-edr-excerpt.txt")).links
    assert [link.gbps for link in links] == [100] * 4
    assert links[3].ends == (
        End("7cfe9003009ce5b0", "ib-i1l1s01", 1, "switch"),
        End("7cfe900300b07320", "ib-i1l2s01", 1, "switch"),
    )


@pytest.mark.parametrize(("rate", "gbps"), [("2xNDR", 200), ("1xSDR", 2.5), ("4x???", None)])
def test_narrow_slow_and_unknown_rates(rate, gbps):
    text = corpus("ibnetdiscover/ndr-two-leaves-excerpt.txt").replace("4xNDR", rate)
    assert ibnetdiscover.parse(text).links[0].gbps == gbps


def test_without_root():
    with pytest.raises(Unreadable, match="no link"):
        ibnetdiscover.parse("ibwarn: [7] mad_rpc_open_port: can't open UMAD port (mlx5_0:1)\n")
