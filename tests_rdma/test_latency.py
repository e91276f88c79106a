import pytest

from railcheck import Measurement, perftest


@pytest.mark.measures(perftest.LATENCY)
def test_write_latency(measurement: Measurement) -> None:
    """An 8-byte write's average latency, half a round trip, is within `limits.rdma_write_latency_us`."""
    measurement.expect_within_limits()
