"""all_reduce at every scale."""

import pytest

from railcheck import Measurement, nccl


@pytest.mark.measures(nccl.ALL_REDUCE_NODE)
def test_node(measurement: Measurement) -> None:
    """all_reduce among the GPUs of one node reaches `limits.nccl_node_busbw`, which the profile gives."""
    measurement.expect_within_limits()


@pytest.mark.measures(nccl.DOMAIN_ALL_REDUCE)
def test_nvlink_domain(measurement: Measurement) -> None:
    """all_reduce over a whole domain's NVLink, as NCCL's log shows, reaches `limits.nccl_domain_busbw`."""
    measurement.expect_within_limits()


@pytest.mark.measures(nccl.ALL_REDUCE_PAIR)
def test_pair(measurement: Measurement) -> None:
    """A ring on two nodes reaches `limits.nccl_fabric_pct` (80%) of the rails' sum. A tree hides a loss."""
    measurement.expect_within_limits()


@pytest.mark.measures(nccl.ALL_REDUCE_LADDER)
def test_ladder(measurement: Measurement) -> None:
    """Rings on 4, 8, 16 and more nodes, all groups of one size at once, reach 80% of the rails' sum."""
    measurement.expect_within_limits()


@pytest.mark.measures(nccl.ALL_REDUCE)
def test_cluster(measurement: Measurement) -> None:
    """all_reduce across all nodes reaches `limits.nccl_fabric_pct` (80%) of the rails' sum."""
    measurement.expect_within_limits()


@pytest.mark.measures(nccl.SITE_ALL_REDUCE)
def test_site_settings(measurement: Measurement) -> None:
    """all_reduce across all nodes is fast with the site's own NCCL settings too, as its users' jobs run."""
    measurement.expect_within_limits()


@pytest.mark.measures(nccl.ALL_REDUCE_NODE, fleet=True)
def test_node_near_fleet(measurement: Measurement) -> None:
    """A node's busbw is near the fleet's median."""
    measurement.expect_near_fleet()


@pytest.mark.measures(nccl.ALL_REDUCE_PAIR, fleet=True)
def test_pair_near_fleet(measurement: Measurement) -> None:
    """A pair's busbw is near the fleet's median."""
    measurement.expect_near_fleet()
