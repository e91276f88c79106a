"""Whether a controller with one core keeps a thousand SSH connections alive, idle and under a burst."""

import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from benchmarks.real_ssh import booted
from railcheck.inventory.load import load
from railcheck.measure.connect import open_cluster
from railcheck.measure.gathering import ask
from railcheck.remote.protocol import Batch, Command
from railcheck.remote.settings import Periods

SERVERS = 32
REPLY_KB = 300
IDLE_S = 3 * Periods().silence_s


@contextmanager
def _on_cores(cores: set[int]) -> Iterator[None]:
    """Threads and processes that start within the block stay there."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def measure(nodes: int = 1024) -> list[tuple[str, str]]:
    own_core, *other_cores = sorted(os.sched_getaffinity(0))
    with _on_cores(set(other_cores)), booted(SERVERS) as servers, _on_cores({own_core}):
        # A bridge has too few ports for a server each, so many names lead to one.
        aliases = "".join(f"Host {name}-*\nHostName {each.address}\n" for name, each in servers.nodes.items())
        servers.ssh_config.write_text(f"{aliases}Host *\n{servers.ssh_config.read_text()}")
        servers.document["nodes"] = [{"name": f"node{n % SERVERS + 1}-{n}"} for n in range(nodes)]
        inventory = load(servers.write_inventory())
        # One cheap command: gathering real facts on so many would starve the nodes of their shared core.
        (servers.folder / "reply").write_text("123456789\n" * 100 * REPLY_KB)
        batches = dict.fromkeys(inventory.nodes, Batch(run={"cat": Command(("cat", "/run/cluster/reply"))}))
        with closing(open_cluster(inventory, simulated=False)) as cluster:
            began = time.process_time()
            ask(cluster, batches)
            connecting_s = time.process_time() - began
            time.sleep(IDLE_S)
            records = ask(cluster, batches).values()

    whole = sum(not each.lost and len(each.outputs["cat"].stdout) == 1000 * REPLY_KB for each in records)
    return [
        (
            f"{nodes:,} SSH connections, idle for {IDLE_S:g} s and then each sending {REPLY_KB} kB",
            f"{whole:,} answered; connecting took {connecting_s:.0f} s of the controller's CPU",
        )
    ]
