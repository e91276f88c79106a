import pytest
import yaml
from support.processes import write_script

from railcheck.inventory.load import load
from railcheck.remote.cluster import RemoteCluster
from railcheck.remote.pipes import LocalTransport
from railcheck.remote.settings import Target


@pytest.fixture(autouse=True)
def outside_any_allocation(monkeypatch):
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)


@pytest.fixture
def make_inventory(tmp_path):
    def make(nccl=None, **keys):
        rails = [{"hca": "mlx5_0"}]
        document = {
            "version": 1,
            "cluster": "test",
            "fabric": {"link_layer": "infiniband", "rate_gbps": 400, "mtu": 4096, "rails": rails},
            "nodes": [{"name": "node[1-8]"}],
            "expect": {"gpus": 8},
            "nccl": nccl or {},
            **keys,
        }
        path = tmp_path / "inventory.yaml"
        path.write_text(yaml.safe_dump(document))
        return load(path)

    return make


@pytest.fixture
def stand_in(tmp_path):
    """Writes a program that `local_cluster` finds ahead of the real one."""
    (tmp_path / "bin").mkdir()
    return lambda name, body: write_script(tmp_path / "bin" / name, body)


@pytest.fixture
def local_cluster(tmp_path, stand_in):
    """Every node is this machine."""
    targets = [Target(name, name) for name in ["login", *(f"node{number}" for number in range(1, 9))]]
    cluster = RemoteCluster(targets, LocalTransport(), run_id="test", path=[str(tmp_path / "bin")])
    yield cluster
    cluster.close()
