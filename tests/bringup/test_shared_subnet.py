"""Two nodes with two rails in one subnet, on this machine's own kernel. Only the HCAs are stand-ins."""

import json
import shutil
import subprocess
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest
from support import namespaces, static_suite
from support.machine import require

from railcheck.bringup.setup import run
from railcheck.judge.facts import Fleet, keys
from railcheck.judge.subject import Subject
from railcheck.measure.probes import probe_batches
from railcheck.simulator.cluster import SimulatedCluster

REAL_TOOLS = ("ip", "sysctl", "ping")


class KernelCluster:
    """The simulator's nodes, with each one's `ip`, `sysctl`, `ping` and /proc/sys/net in a namespace."""

    def __init__(self, inventory, nodes):
        self.inventory, self.nodes, self._simulated = inventory, nodes, SimulatedCluster(inventory)

    def call(self, node, *argv):
        enter = ("nsenter", f"--target={self.nodes[node].pid}", "--net")
        return subprocess.run(
            [*enter, *argv], capture_output=True, text=True, env={"PATH": namespaces.ADMIN_PATH}
        )

    def exchange(self, batches):
        replies = self._simulated.exchange(batches)
        for node, reply in replies.items():
            for key, command in batches[node].run.items():
                if command.argv[0] in REAL_TOOLS:
                    done = self.call(node, *command.argv)
                    real = {"exit_code": done.returncode, "stdout": done.stdout, "stderr": done.stderr}
                    reply.outputs[key] = replace(reply.outputs[key], **real)
            for path in [path for path in reply.files if path.startswith(keys.IPV4_SETTINGS)]:
                reply.files[path] = self.call(node, "cat", path).stdout.strip()
        return replies

    def judge(self):
        records = static_suite.gather(self, self.inventory)
        pings = probe_batches(Fleet(self.inventory, records), {"ping": list(map(Subject, self.nodes))})
        return static_suite.judge(self.inventory, static_suite.exchange(self, pings, records))

    def answering_rails(self):
        for node in self.nodes:
            self.call(node, "ip", "neigh", "flush", "all")
        return [
            rail
            for rail in (0, 1)
            if self.call("gpu01", "ping", "-c1", "-W1", "-I", f"eth{rail}", f"10.0.0.{3 + rail}").returncode
            == 0
        ]


@pytest.fixture
def cluster(make_inventory):
    require(namespaces.possible(), "it needs root, iproute2 and Linux namespaces")
    require(
        all(shutil.which(tool, path=namespaces.ADMIN_PATH) for tool in REAL_TOOLS), "it needs ping and sysctl"
    )
    rails = [{"hca": f"mlx5_{n}", "netdev": f"eth{n}", "subnet": "10.0.0.0/24"} for n in (0, 1)]
    inventory = make_inventory("gpu[01-02]", gpus=0, fabric={"rails": rails})
    with ExitStack() as stack:
        switch, *nodes = (stack.enter_context(closing(namespaces.Namespaces())) for _ in range(3))
        switch.shell("ip link add switch up type bridge")
        for number, node in enumerate(nodes):
            for rail in (0, 1):
                peer = f"peer name eth{rail} netns {node.pid}"
                switch.shell(f"ip link add port{number}{rail} up mtu 9000 master switch type veth {peer}")
            node.shell(
                "ip link set lo up; sysctl -w net.ipv4.conf.eth0.rp_filter=0 net.ipv4.conf.eth1.rp_filter=0"
            )
        yield KernelCluster(inventory, dict(zip(inventory.nodes, nodes, strict=True)))


def set_up(cluster, reports):
    said = []
    arguments = cluster, cluster.inventory, list(cluster.nodes), said.append
    assert run.set_up(*arguments, confirm=lambda _: True, reports=reports, simulated=False) == 0, said
    return [change for path in reports.glob("*") for change in json.loads(path.read_text())["changes"]]


def addressing(cluster):
    judged = cluster.judge()
    names = ("test_reverse_path[gpu01]", "test_path_mtu[gpu01-mlx5_0]", "test_path_mtu[gpu01-mlx5_1]")
    return [judged.outcome(name) for name in names]


@pytest.mark.parametrize("setting", ["rp_filter", "arp_filter"])
def test_setup_gets_every_rail_through_a_strict_filter_and_can_be_undone(cluster, tmp_path, setting):
    for node in cluster.nodes.values():
        node.shell(f"sysctl -w net.ipv4.conf.all.{setting}=1")
    changes = set_up(cluster, tmp_path / "first")
    assert cluster.answering_rails() == [0, 1]
    assert addressing(cluster) == ["passed"] * 3
    assert set_up(cluster, tmp_path / "second") == []

    for change in changes:
        if change["setting"].endswith("source route"):
            cluster.nodes[change["node"]].shell("\n".join(change["undo"]))
    assert "470" not in cluster.call("gpu01", "ip", "rule").stdout
    assert cluster.answering_rails() == [0]
    assert addressing(cluster) == ["failed", "passed", "not_checked"]


def test_a_table_that_lost_its_route_with_the_link_is_found_and_filled_again(cluster, tmp_path):
    for node in cluster.nodes.values():
        node.shell("sysctl -w net.ipv4.conf.all.rp_filter=1")
    set_up(cluster, tmp_path / "first")
    cluster.nodes["gpu01"].shell("ip link set eth0 down; ip link set eth0 up")
    assert cluster.answering_rails() == [1]
    assert cluster.judge().failed["test_reverse_path[gpu01]"] == (
        "reverse-path-filter",
        "eth0: rp_filter=1 drops what comes from 10.0.0.0/24, since replies would leave by eth1",
    )
    assert [change["setting"] for change in set_up(cluster, tmp_path / "second")] == ["eth0 source route"]
    assert cluster.answering_rails() == [0, 1]


def test_a_loose_filter_needs_no_table(cluster, tmp_path):
    for node in cluster.nodes.values():
        node.shell("sysctl -w net.ipv4.conf.all.rp_filter=2 net.ipv4.conf.eth1.rp_filter=1")
    assert not [change for change in set_up(cluster, tmp_path / "first") if "route" in change["setting"]]
    assert cluster.answering_rails() == [0, 1]
    assert addressing(cluster) == ["passed"] * 3
