import pytest

from railcheck import Measurement


@pytest.mark.measures("latency")
def test_write_latency(measurement: Measurement) -> None:
    """The average latency of a small write, which is half a round trip, stays under its limit."""
    measurement.expect_within_limits()
