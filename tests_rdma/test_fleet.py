"""A pair can meet its absolute limit and still be clearly worse than its like."""

import pytest

from railcheck import Measurement, perftest


@pytest.mark.measures(perftest.WRITE, fleet=True)
def test_write_near_fleet(measurement: Measurement) -> None:
    """Write bandwidth is near the fleet's median."""
    measurement.expect_near_fleet()


@pytest.mark.measures(perftest.READ, fleet=True)
def test_read_near_fleet(measurement: Measurement) -> None:
    """Read bandwidth is near the fleet's median."""
    measurement.expect_near_fleet()


@pytest.mark.measures(perftest.GPUDIRECT, fleet=True)
def test_gpudirect_near_fleet(measurement: Measurement) -> None:
    """GPUDirect bandwidth is near the fleet's median."""
    measurement.expect_near_fleet()


@pytest.mark.measures(perftest.LATENCY, fleet=True)
def test_latency_near_fleet(measurement: Measurement) -> None:
    """Latency is near the median of the pairs that, like this one, do or do not leave their leaf."""
    measurement.expect_near_fleet()
