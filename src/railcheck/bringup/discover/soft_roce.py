"""What the draft changes for rails that are software."""

from railcheck.bringup.discover.draft import Entries, Remarks
from railcheck.bringup.discover.layout import Layout


def is_soft_roce(layout: Layout) -> bool:
    return bool(layout.rails) and all(slot.usual.is_software for slot in layout.rails)


def light_load(layout: Layout, remarks: Remarks) -> Entries:
    """The `rdma` section. Under the default load Soft-RoCE drops packets, which a run fails."""
    if not is_soft_roce(layout):
        return []
    remarks.checks.append(
        "The rails are Soft-RoCE, so the load under rdma is light. "
        "The default speed limits are for hardware: give your own under limits."
    )
    return [("queue_pairs", 1), ("size_bytes", 16384), ("duration_s", 4), ("latency_iterations", 50)]
