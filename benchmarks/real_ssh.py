"""What the benchmarks over real SSH share: a loopback cluster, and a Cluster that notes what it is sent."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from support.loopback_cluster import LoopbackCluster

from railcheck.inventory.model import Inventory
from railcheck.measure.connect import open_cluster
from railcheck.remote.protocol import Batch, Lost, Reply

RAILS = 8


@contextmanager
def booted(nodes: int, seconds: int = 1) -> Iterator[LoopbackCluster]:
    """Within the block, this thread and what it starts can reach the nodes and nothing else."""
    with (
        tempfile.TemporaryDirectory(prefix="railcheck-") as folder,
        LoopbackCluster(Path(folder, "cluster"), nodes, RAILS, seconds) as cluster,
    ):
        cluster.boot()
        with cluster.hub.network():
            yield cluster


class NotingCluster:
    def __init__(self, inventory: Inventory) -> None:
        self._cluster = open_cluster(inventory, simulated=False)
        self.sent: defaultdict[str, list[Batch]] = defaultdict(list)
        """By node. Each batch is one round trip."""

    def exchange(self, batches: Mapping[str, Batch]) -> dict[str, Reply | Lost]:
        for name, batch in batches.items():
            self.sent[name].append(batch)
        return self._cluster.exchange(batches)

    def close(self) -> None:
        self._cluster.close()
