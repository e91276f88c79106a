"""The samples are model-written, after output that operators have pasted."""

import pytest

from railcheck.tools import Unreadable, imex

NODES = """Connectivity Table Legend:
C - Connected - Ready for operation

Nodes:
Node #0   {own}- READY                - Version: 580.82.07
Node #1   - 192.0.2.2      - UNAVAILABLE          - Version:
"""
TABLE = "\n Nodes From\\To  0   1\n       0        C   N\n       1        I   I\n"


@pytest.mark.parametrize(("own", "is_marked"), [("- 192.0.2.1      ", False), ("* 192.0.2.1 *    ", True)])
def test_each_daemon_and_the_domains_state(own, is_marked):
    domain = imex.parse(NODES.format(own=own) + TABLE + "Domain State: DEGRADED\n")
    assert domain == imex.Domain(
        (imex.Daemon("192.0.2.1", "READY", is_marked), imex.Daemon("192.0.2.2", "UNAVAILABLE", False)),
        "DEGRADED",
    )


@pytest.mark.parametrize("text", ["", "Failed to connect", NODES.format(own="- 192.0.2.1 ")])
def test_a_list_that_may_be_cut_is_unreadable(text):
    with pytest.raises(Unreadable):
        imex.parse(text)
