"""Loads that fill a leaf's uplinks, or one port. Their pass marks are provisional."""

import pytest

from railcheck import Congestion, Measurement, Port, Switches, perftest


@pytest.mark.loads(perftest.LEAF_LOAD)
def test_leaf_load(switches: Switches) -> None:
    """All ports of a leaf at once reach `limits.leaf_load_pct` (92%) of what its uplinks should carry."""
    switches.expect_full_leaves()


@pytest.mark.measures(perftest.INCAST)
def test_incast(measurement: Measurement) -> None:
    """The writes of three ports to this one add up to `limits.incast_pct` (90%) of its rate."""
    measurement.expect_within_limits()


@pytest.mark.only("ethernet")
@pytest.mark.loads(perftest.INCAST)
def test_congestion_control(port: Port, congestion: Congestion) -> None:
    """The leaf marks packets that queue up for the port, and the port sends and obeys CNPs."""
    congestion.expect_congestion_control(port)


@pytest.mark.only("ethernet")
@pytest.mark.loads(perftest.INCAST)
def test_flow_control(port: Port, congestion: Congestion) -> None:
    """On a lossless fabric, congestion pauses the port, and costs no packets."""
    congestion.expect_flow_control(port)
