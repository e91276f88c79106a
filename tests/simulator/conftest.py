from collections import defaultdict

import pytest
import yaml

from railcheck.inventory.load import load
from railcheck.remote.protocol import Batch, Command
from railcheck.simulator.cluster import SimulatedCluster


@pytest.fixture
def simulate(tmp_path):
    """Makes a cluster of H100 nodes `n1`, `n2`... with eight RoCE rails. Keywords replace inventory keys."""

    def make(*faults, count=4, seed=0, fabric=(), leaves=None, **keys):
        rails = [
            {"hca": f"mlx5_{n}", "netdev": f"eth{n}", "gpu": n, "subnet": f"10.{n}.0.0/16"} for n in range(8)
        ]
        document = {
            "version": 1,
            "cluster": "test",
            "profile": "hgx-h100",
            "fabric": {
                "link_layer": "ethernet",
                "rate_gbps": 400,
                "mtu": 4200,
                "rails": rails,
                **dict(fabric),
            },
            "nodes": [{"name": f"n[1-{count}]"}],
            **keys,
        }
        if leaves:
            rows = [
                f"n{number},{rail['hca']},{leaf}{column},{number}"
                for number, leaf in enumerate(leaves, 1)
                for column, rail in enumerate(document["fabric"]["rails"])
            ]
            (tmp_path / "cabling.csv").write_text("\n".join(["node,hca,switch,port", *rows]))
            document["cabling"] = "cabling.csv"
        path = tmp_path / "inventory.yaml"
        path.write_text(yaml.safe_dump({key: value for key, value in document.items() if value is not None}))
        return SimulatedCluster(load(path), seed=seed, faults=faults)

    return make


@pytest.fixture
def run():
    def one_command(cluster, node, *argv, **options):
        return cluster.exchange({node: Batch(run={"it": Command(argv, **options)})})[node].outputs["it"]

    return one_command


@pytest.fixture
def wave():
    """Runs perftest for each (client, server, HCA) at once, and returns each client's and server's output."""

    def three_exchanges(cluster, pairs, tool="ib_write_bw", flags=("-D", "10", "--report_gbits")):
        serve, clients = defaultdict(dict), defaultdict(dict)
        for number, (client, server, hca) in enumerate(pairs):
            argv = (tool, "-d", hca, "-p", str(18515 + number), *flags)
            serve[server][str(number)] = Command(argv, listens_on=18515 + number)
            clients[client][str(number)] = Command((*argv, server))
        refused = cluster.exchange({node: Batch(serve=commands) for node, commands in serve.items()})
        ran = cluster.exchange({node: Batch(run=commands) for node, commands in clients.items()})
        ended = cluster.exchange({node: Batch(collect_s=5) for node in serve})
        return [
            (ran[client].outputs[str(n)], (ended[server].outputs | refused[server].outputs)[str(n)])
            for n, (client, server, _) in enumerate(pairs)
        ]

    return three_exchanges
