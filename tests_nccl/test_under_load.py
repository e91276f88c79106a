"""What a node's own all_reduce did to its GPUs."""

import pytest

from railcheck import Load, Node, nccl


@pytest.mark.loads(nccl.ALL_REDUCE_NODE, gpus_working=True)
def test_gpus_under_nccl(node: Node, load: Load) -> None:
    """While they worked, the GPUs' PCIe links ran at full speed, and none was throttled."""
    load.expect_gpus_at_full_speed(node, nccl.ALL_REDUCE_NODE)


@pytest.mark.loads(nccl.ALL_REDUCE_NODE)
def test_no_new_xids_under_nccl(node: Node, load: Load) -> None:
    """The kernel logged no hardware error of a GPU or NVSwitch."""
    load.expect_no_new_xids(node)
