"""The site's MPI with its own choice of transport. It can hang or crawl while NCCL passes."""

import pytest

from railcheck import Measurement, mpi


@pytest.mark.measures(mpi.FROM_HOST)
def test_mpi_host(measurement: Measurement) -> None:
    """osu_bw between two nodes' host memories reaches `limits.mpi_line_rate_pct` (80%) of a port's rate."""
    measurement.expect_within_limits()


@pytest.mark.measures(mpi.FROM_GPU)
def test_mpi_gpu(measurement: Measurement) -> None:
    """osu_bw between two nodes' GPUs reaches `limits.mpi_line_rate_pct` (80%) of a port's rate."""
    measurement.expect_within_limits()
