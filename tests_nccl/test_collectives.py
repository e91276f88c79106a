"""The other collectives that training uses, across the whole cluster."""

import pytest

from railcheck import Measurement


@pytest.mark.measures("all_gather")
def test_all_gather(measurement: Measurement) -> None:
    """A ring fills the rails just as all_reduce's does, so the same limit holds."""
    measurement.expect_within_limits()


@pytest.mark.measures("reduce_scatter")
def test_reduce_scatter(measurement: Measurement) -> None:
    """The same limit holds here too."""
    measurement.expect_within_limits()


@pytest.mark.measures("alltoall")
def test_alltoall(measurement: Measurement) -> None:
    """Each GPU sends to every other through its own share of the rails, so the limit is far lower."""
    measurement.expect_within_limits()
