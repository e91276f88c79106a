"""NVLink between nodes, at rest."""

import pytest

from railcheck import Fleet, Node, NotApplicable

pytestmark = pytest.mark.only("gpus", "nvlink-domain")


def test_nvlink_clique(node: Node, fleet: Fleet) -> None:
    """Every GPU has the cluster UUID and the clique of its NVLink domain, and no other domain has them."""
    fleet.nvlink_domains.expect_one_clique(node)


def test_imex(node: Node, fleet: Fleet) -> None:
    """The node's IMEX daemon is ready, lists the whole domain, and reaches others."""
    if node.expect.imex == "per_job":
        raise NotApplicable("IMEX is started for each job")
    fleet.nvlink_domains.expect_imex(node)
