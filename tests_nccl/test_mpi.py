"""The site's MPI with its own choice of transport. It can hang or crawl while NCCL passes."""

import pytest

from railcheck import Measurement


@pytest.mark.measures("mpi_host")
def test_mpi_host(measurement: Measurement) -> None:
    """osu_bw between two nodes reaches its share of one port's rate."""
    measurement.expect_within_limits()


@pytest.mark.measures("mpi_gpu")
def test_mpi_gpu(measurement: Measurement) -> None:
    """It does so from GPU memory too."""
    measurement.expect_within_limits()
