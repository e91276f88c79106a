from types import SimpleNamespace

import pytest
import yaml

from railcheck.bringup.discover import run
from railcheck.inventory.load import load
from railcheck.inventory.ranges import fold


@pytest.fixture
def make_inventory(tmp_path):
    """Nodes with two GPUs and two RoCE rails, or with `gpus=8` an HGX H100. Keywords replace keys."""

    def make(nodes="gpu[01-03]", *, gpus=2, fabric=(), cabling=None, **keys):
        rails = [
            {"hca": f"mlx5_{n}", "netdev": f"eth{n}", "subnet": f"10.{n}.0.0/24"}
            | ({"gpu": n} if gpus else {})
            for n in range(gpus or 2)
        ]
        document = {
            "version": 1,
            "cluster": "test",
            "fabric": {
                "link_layer": "ethernet",
                "rate_gbps": 400,
                "mtu": 4200,
                "rails": rails,
                **dict(fabric),
            },
            "nodes": [{"name": nodes}] if isinstance(nodes, str) else nodes,
            **({"profile": "hgx-h100"} if gpus == 8 else {"expect": {"gpus": gpus}}),
            **keys,
        }
        if cabling:
            (tmp_path / "truth.csv").write_text("\n".join(["node,hca,switch,port,address,gateway", *cabling]))
            document["cabling"] = "truth.csv"
        (tmp_path / "truth.yaml").write_text(yaml.safe_dump(document))
        return load(tmp_path / "truth.yaml")

    return make


@pytest.fixture
def routed_inventory(make_inventory):
    """Each port has a /31 to its switch."""
    rows = [
        f"gpu0{node},mlx5_{rail},leaf{rail},swp{node},10.{rail}.0.{2 * node + 1}/31,10.{rail}.0.{2 * node}"
        for node in (1, 2, 3)
        for rail in (0, 1)
    ]
    rails = [{"hca": f"mlx5_{n}", "netdev": f"eth{n}", "gpu": n} for n in (0, 1)]
    return make_inventory(fabric={"rails": rails}, cabling=rows)


@pytest.fixture
def unconfigure():
    def as_delivered(cluster):
        for node in cluster.model.compute_nodes:
            for port in node.rails:
                port.netdev.up, port.netdev.mtu = False, 1500
                cluster.model.set_addresses(port.netdev, ())
        return cluster

    return as_delivered


@pytest.fixture
def discover(tmp_path):
    def on(cluster, **ssh):
        output, lines = tmp_path / "site.yaml", []
        request = run.prepare(fold(cluster.model.inventory.nodes), ssh, output, force=True)
        assert run.discover(cluster, request, lines.append) == 0
        return SimpleNamespace(inventory=load(output), text=output.read_text(), said="\n".join(lines))

    return on
