import re

import pytest

from railcheck.tools import Unreadable, ethtool

STATISTICS = "NIC statistics:\n     rx_prio3_pause: 1200\n     rx0_packets: 7\n     rx_discards_phy: 35\n"


def test_a_count_that_was_cut_short_is_absent():
    assert ethtool.parse_statistics(STATISTICS)["rx_discards_phy"] == 35
    assert "rx_discards_phy" not in ethtool.parse_statistics(STATISTICS[:-2])


def test_only_the_counters_of_single_queues_are_thinned():
    assert [line.strip() for line in STATISTICS.splitlines() if re.search(ethtool.THIN, line)] == [
        "rx0_packets: 7"
    ]


def test_a_driver_without_statistics():
    with pytest.raises(Unreadable):
        ethtool.parse_statistics("no stats available\n")
