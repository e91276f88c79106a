"""Bandwidth between two nodes' ports on the same rail. An id names the data's sender first."""

import pytest

from railcheck import Measurement


@pytest.mark.measures("write")
def test_write(measurement: Measurement) -> None:
    """ib_write_bw reaches its share of the declared port rate."""
    measurement.expect_within_limits()


@pytest.mark.measures("read")
def test_read(measurement: Measurement) -> None:
    """ib_read_bw does too. A read also depends on the receiver's requests getting through."""
    measurement.expect_within_limits()


@pytest.mark.measures("gpudirect")
def test_gpudirect(measurement: Measurement) -> None:
    """So does a write between the memories of the rail's GPUs, which ACS or the IOMMU can slow or break."""
    measurement.expect_within_limits()


@pytest.mark.measures("sweep")
def test_sweep(measurement: Measurement) -> None:
    """Reads work at every size from 2 bytes to 8 MiB, and reach the limit at the largest."""
    measurement.expect_within_limits()


@pytest.mark.measures("cross_rail")
def test_cross_rail(measurement: Measurement) -> None:
    """A write from each rail to the next, which crosses the spines, reaches the same limit."""
    measurement.expect_within_limits()
