"""Simulated nodes on a fabric that is read by the real tools, or from what they once printed."""

from unittest.mock import patch

from railcheck.inventory.load import load
from railcheck.simulator.cluster import SimulatedCluster
from support.lean_run import lean_run

FABRIC_TOOLS = ("ibnetdiscover", "ibqueryerrors")


class OnRealFabric(SimulatedCluster):
    """`guids` is by node and HCA. `answer` takes a node and a command line, and may leave it with None."""

    def __init__(self, inventory, guids, answer, under_load=lambda: None):
        super().__init__(inventory)
        self._answer, self._under_load = answer, [under_load]
        for node in self.model.compute_nodes:
            for port in node.rails:
                port.guid = guids[node.name, port.hca.name]

    def exchange(self, batches):
        if self._under_load and any(batch.serve for batch in batches.values()):
            self._under_load.pop()()
        replies = super().exchange(batches)
        for name, batch in batches.items():
            for key, command in batch.run.items():
                if command.argv[0] in FABRIC_TOOLS and (output := self._answer(name, command.argv)):
                    replies[name].outputs[key] = output
        return replies


def run_on_fabric(path, guids, answer, *arguments, under_load=lambda: None, name="run"):
    cluster = OnRealFabric(load(path), guids, answer, under_load)
    with patch("railcheck.plugin.cluster_run.open_cluster", return_value=cluster):
        return lean_run(path, path.parent / name, arguments)
