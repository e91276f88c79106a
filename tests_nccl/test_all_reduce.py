"""all_reduce at every scale, judged on busbw at the largest size and never on the average line.

A run counts only if its output shows the expected ranks, hosts and size, and no wrong values.
Between nodes, NCCL's log must show the network in use, and no TCP, other HCAs or lack of GPUDirect.
"""

import pytest

from railcheck import Measurement


@pytest.mark.measures("node")
def test_node(measurement: Measurement) -> None:
    """The GPUs of one node reach the profile's busbw."""
    measurement.expect_within_limits()


@pytest.mark.measures("pair")
def test_pair(measurement: Measurement) -> None:
    """Two nodes reach their share of the rails. Ring is forced, as a tree would hide half of a loss."""
    measurement.expect_within_limits()


@pytest.mark.measures("ladder")
def test_ladder(measurement: Measurement) -> None:
    """So do groups of 4, 8, 16 and more nodes, all groups of one size at once."""
    measurement.expect_within_limits()


@pytest.mark.measures("cluster")
def test_cluster(measurement: Measurement) -> None:
    """So does the whole cluster."""
    measurement.expect_within_limits()


@pytest.mark.measures("site_all_reduce")
def test_site_settings(measurement: Measurement) -> None:
    """The cluster comes near the ring's limit with the site's own settings, which may choose a tree."""
    measurement.expect_within_limits()


@pytest.mark.measures("node", fleet=True)
def test_node_near_fleet(measurement: Measurement) -> None:
    """A node's busbw is near the fleet's median."""
    measurement.expect_near_fleet()


@pytest.mark.measures("pair", fleet=True)
def test_pair_near_fleet(measurement: Measurement) -> None:
    """A pair's busbw is near the fleet's median."""
    measurement.expect_near_fleet()
