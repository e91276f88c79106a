"""A new login hides nothing that happened to the node."""

import os
import signal
import uuid

from support.machine import wait_until
from support.processes import alive

from railcheck.inventory.load import load
from railcheck.measure.connect import open_cluster
from railcheck.remote.protocol import Batch, Reply


def test_a_node_that_comes_back_from_a_reboot_is_lost(new_cluster, stack):
    nodes = new_cluster(2)
    nodes.boot()
    stack.enter_context(nodes.hub.network())
    cluster = open_cluster(load(nodes.write_inventory()), simulated=False)
    stack.callback(cluster.close)
    cluster.exchange(dict.fromkeys(nodes.nodes, Batch(claim="test")))

    (nodes["node1"].folder / "boot_id").write_text(f"{uuid.uuid4()}\n")
    runners = [
        pid for n in nodes.nodes.values() for pid, name in n.tools_running().items() if "python" in name
    ]
    for pid in runners:
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not any(map(alive, runners)))

    replies = cluster.exchange(dict.fromkeys(nodes.nodes, Batch()))
    assert (replies["node1"].cause, replies["node2"]) == ("node-rebooted", Reply())
