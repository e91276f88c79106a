"""Connect and gather all facts: railcheck against clush and pytest-testinfra.

Each is timed as a whole process, with the same key exchange, reads and commands. The other two are spared
what railcheck must find out in its first round trip, and the tools that are not installed.
"""

import json
import shlex
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from support.loopback_cluster import LoopbackCluster

from benchmarks.real_ssh import NotingCluster, booted
from railcheck.inventory.load import load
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
# One test a node and one command for all files: far quicker than the usual host.file() for each.
TESTINFRA = """
import json

def test_facts(host):
    for command, expected in json.load(open("facts.json")):
        assert expected in host.run(command).stdout
"""
TESTINFRA_WORKERS = 4


def measure(nodes: int = 64) -> list[tuple[str, str, str]]:
    with booted(nodes) as cluster:
        facts, files = _facts_as_shell(cluster)
        ours, clush = _ours(cluster, files * nodes), _clush(cluster, facts)
        testinfra = _testinfra(cluster, facts)
    what = f"Connect and gather all facts, {nodes} nodes, real SSH"
    return [
        (what, f"{ours:.2f} s; clush {clush:.2f} s; {ours / clush:.2f} times its time", "at most 1"),
        (
            what,
            f"{ours:.2f} s; testinfra {testinfra:.1f} s; {testinfra / ours:.1f} times faster",
            "at least 5",
        ),
    ]


def _facts_as_shell(cluster: LoopbackCluster) -> tuple[list[tuple[str, str]], int]:
    """What railcheck asks of one node, as commands and their expected output; and the count of files."""
    inventory = load(cluster.write_inventory())
    with closing(NotingCluster(inventory)) as noting:
        record = read_facts(noting, inventory, {"node1": "benchmark"})["node1"]
    reads = " ".join(pattern for batch in noting.sent["node1"] for pattern in batch.reads)
    links = " ".join(pattern for batch in noting.sent["node1"] for pattern in batch.links)
    commands = [(shlex.join(o.argv), o.stdout) for o in record.outputs.values() if o.problem is None]
    facts = [(f"grep -sH '' {reads}", "4: ACTIVE"), (f"realpath -qe {links}", "/sys/devices/"), *commands]
    return facts, len(record.files)


def _ours(cluster: LoopbackCluster, files: int) -> float:
    seconds, output = _timed([sys.executable, "-c", OURS, str(cluster.write_inventory())], cluster.folder)
    assert int(output) == files, f"railcheck read {output} files, not {files}"
    return seconds


def _clush(cluster: LoopbackCluster, facts: list[tuple[str, str]]) -> float:
    script = "\n".join([*(command for command, _ in facts), "echo all-gathered"])
    argv = [str(Path(sys.executable).with_name("clush")), "-f", "64", "--nostdin"]
    argv += ["-o", f"-F {cluster.ssh_config}", "-w", ",".join(_addresses(cluster)), script]
    seconds, output = _timed(argv, cluster.folder)
    assert output.count("all-gathered") == len(cluster.nodes), "clush missed a node"
    return seconds


def _testinfra(cluster: LoopbackCluster, facts: list[tuple[str, str]]) -> float:
    """Its ssh backend shares one connection to each node."""
    folder = cluster.folder
    (folder / "facts.json").write_text(json.dumps(facts))
    (folder / "test_facts.py").write_text(TESTINFRA)
    (folder / "shared_config").write_text(f"ControlPath {folder}/to-%h\n{cluster.ssh_config.read_text()}")
    hosts = ",".join(f"ssh://{address}" for address in _addresses(cluster))
    argv = [
        sys.executable,
        "-m",
        "pytest",
        "--disable-plugin-autoload",
        "-p",
        "testinfra.plugin",
        "-p",
        "xdist",
    ]
    argv += ["-n", str(TESTINFRA_WORKERS), f"--hosts={hosts}", "--ssh-config=shared_config", "test_facts.py"]
    try:
        return _timed(argv, folder)[0]
    finally:
        for shared in folder.glob("to-*"):  # They would stay for a minute.
            subprocess.run(["ssh", "-F", "none", "-S", shared, "-O", "exit", "node"], capture_output=True)


def _addresses(cluster: LoopbackCluster) -> list[str]:
    return [node.address for node in cluster.nodes.values()]


def _timed(argv: list[str], folder: Path) -> tuple[float, str]:
    began = time.perf_counter()
    done = subprocess.run(argv, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return time.perf_counter() - began, done.stdout
