"""Connect and gather all facts: railcheck against clush.

Each is timed as a whole process, with the same key exchange, reads and commands. clush is spared what
railcheck must find out in its first round trip, and the tools that are not installed.
"""

import compileall
import shlex
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from support.loopback_cluster import LoopbackCluster

import railcheck
from benchmarks.real_ssh import NotingCluster, booted
from railcheck.inventory.load import load
from railcheck.judge.records import NodeRecord
from railcheck.measure.gathering import read_facts

OURS = """
import sys
from pathlib import Path
from railcheck.inventory.load import load
from railcheck.measure.connect import open_cluster
from railcheck.measure.gathering import read_facts

inventory = load(Path(sys.argv[1]))
cluster = open_cluster(inventory, simulated=False)
records = read_facts(cluster, inventory, dict.fromkeys(inventory.nodes, "benchmark"))
cluster.close()
print(sum(len(record.files) for record in records.values()))
"""
TURNS = 7


def measure(nodes: int = 64) -> list[tuple[str, str]]:
    compileall.compile_dir(railcheck.__path__[0], quiet=1)  # As pip has done for clush.
    with booted(nodes) as cluster:
        record, commands = _facts_as_shell(cluster)
        turns = [(_ours(cluster, len(record.files) * nodes), _clush(cluster, commands)) for _ in range(TURNS)]
    ours, clush = map(median, zip(*turns, strict=True))
    ratios = sorted(one / other for one, other in turns)
    spread = f"{median(ratios):.2f} times its time ({ratios[0]:.2f} to {ratios[-1]:.2f} in {TURNS} turns)"
    what = f"Connect and gather all facts, {nodes} nodes, real SSH: {ours:.1f} s, against"
    return [(f"{what} clush", f"{clush:.1f} s; {spread}")]


def _facts_as_shell(cluster: LoopbackCluster) -> tuple[NodeRecord, list[str]]:
    """What railcheck learns of one node, and the same as commands."""
    inventory = load(cluster.write_inventory())
    with closing(NotingCluster(inventory)) as noting:
        record = read_facts(noting, inventory, {"node1": "benchmark"})["node1"]
    reads = " ".join(pattern for batch in noting.sent["node1"] for pattern in batch.reads)
    links = " ".join(pattern for batch in noting.sent["node1"] for pattern in batch.links)
    commands = [shlex.join(each.argv) for each in record.outputs.values() if each.problem is None]
    return record, [f"grep -sH '' {reads}", f"realpath -qe {links}", *commands]


def _ours(cluster: LoopbackCluster, files: int) -> float:
    seconds, output = _timed([sys.executable, "-c", OURS, str(cluster.write_inventory())], cluster.folder)
    assert int(output) == files, f"railcheck read {output} files, not {files}"
    return seconds


def _clush(cluster: LoopbackCluster, commands: list[str]) -> float:
    script = "\n".join([*commands, "echo all-gathered"])
    argv = [str(Path(sys.executable).with_name("clush")), "-f", "64", "--nostdin"]
    argv += ["-o", f"-F {cluster.ssh_config}", "-w", ",".join(_addresses(cluster)), script]
    seconds, output = _timed(argv, cluster.folder)
    assert output.count("all-gathered") == len(cluster.nodes), "clush missed a node"
    return seconds


def _addresses(cluster: LoopbackCluster) -> list[str]:
    return [node.address for node in cluster.nodes.values()]


def _timed(argv: list[str], folder: Path) -> tuple[float, str]:
    began = time.perf_counter()
    done = subprocess.run(argv, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return time.perf_counter() - began, done.stdout
