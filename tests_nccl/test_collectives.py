"""The other collectives that training uses, across the whole cluster."""

import pytest

from railcheck import Measurement, nccl


@pytest.mark.measures(nccl.ALL_GATHER)
def test_all_gather(measurement: Measurement) -> None:
    """all_gather across all nodes, a ring like all_reduce, reaches 80% of the rails' sum."""
    measurement.expect_within_limits()


@pytest.mark.measures(nccl.REDUCE_SCATTER)
def test_reduce_scatter(measurement: Measurement) -> None:
    """reduce_scatter across all nodes, a ring like all_reduce, reaches 80% of the rails' sum."""
    measurement.expect_within_limits()


@pytest.mark.measures(nccl.ALLTOALL)
def test_alltoall(measurement: Measurement) -> None:
    """alltoall reaches `limits.nccl_alltoall_pct` (60%) of what each GPU's share of the rails can carry."""
    measurement.expect_within_limits()
