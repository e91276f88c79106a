from support.node_samples import corpus

from railcheck.tools import iblinkinfo
from railcheck.tools.ib_fabric import End, Link

SWITCH = "MF0;SB7700:MSB7700/U1"


def test_an_excerpt_with_ports_that_are_down():
    fabric = iblinkinfo.parse(corpus("iblinkinfo/unattributed-edr-switch-excerpt.txt"))
    assert not fabric.complete
    assert [link.gbps for link in fabric.links] == [100] * 3
    hca = End("ec0d9a03003d62be", "n02 HCA-1", 1, "hca")
    assert fabric.links[0] == Link((hca, End("506b4b0300820910", SWITCH, 17, "switch")), 4, "EDR")
    assert fabric.links[2].ends[1] == End(None, "n01 HCA-1", 1, None)


def test_a_narrow_link_seen_from_both_ends():
    fabric = iblinkinfo.parse(
        "Switch: 0x000000000000000a leaf:\n"
        '   1   33[  ] ==( 2X  106.25 Gbps Active/  LinkUp)==>   2    5[  ] "spine" (Could be 4X )\n'
        "Switch: 0x000000000000000b spine:\n"
        '   2    5[  ] ==( 2X  106.25 Gbps Active/  LinkUp)==>   1   33[  ] "leaf" (Could be 4X )\n'
    )
    assert fabric.complete
    assert [(link.width, link.speed, link.gbps) for link in fabric.links] == [(2, "NDR", 200)]
