"""Bandwidth between two nodes' ports on the same rail. An id names the data's sender first."""

import pytest

from railcheck import Measurement, perftest


@pytest.mark.measures(perftest.WRITE)
def test_write(measurement: Measurement) -> None:
    """ib_write_bw reaches `limits.rdma_line_rate_pct` (90%) of the declared port rate."""
    measurement.expect_within_limits()


@pytest.mark.measures(perftest.READ)
def test_read(measurement: Measurement) -> None:
    """ib_read_bw, which also needs the receiver's requests to get through, reaches 90% of the port rate."""
    measurement.expect_within_limits()


@pytest.mark.measures(perftest.GPUDIRECT)
def test_gpudirect(measurement: Measurement) -> None:
    """A write between the rail's GPUs, which ACS or the IOMMU can slow, reaches 90% of the port rate."""
    measurement.expect_within_limits()


@pytest.mark.measures(perftest.SWEEP)
def test_sweep(measurement: Measurement) -> None:
    """Reads work at every size from 2 bytes to 8 MiB, and reach 90% of the port rate at the largest."""
    measurement.expect_within_limits()


@pytest.mark.measures(perftest.CROSS_RAIL)
def test_cross_rail(measurement: Measurement) -> None:
    """A write from each rail to the next, which crosses the spines, reaches 90% of the port rate."""
    measurement.expect_within_limits()


@pytest.mark.measures(perftest.OTHER_HCAS)
def test_other_hcas(measurement: Measurement) -> None:
    """A write between storage or front-end HCAs that have `bandwidth: true` reaches 90% of their rate."""
    measurement.expect_within_limits()
