import pytest

from railcheck.inventory.load import load
from railcheck.inventory.model import InventoryError

BASE = """\
version: 1
cluster: pod
profile: hgx-h100
fabric:
  link_layer: ethernet
  rate_gbps: 400
  mtu: 4200
  rails:
    - {hca: mlx5_0, netdev: eth2, gpu: 0, subnet: 10.0.0.0/24}
    - {hca: mlx5_1, netdev: eth3, gpu: 1, subnet: 10.0.1.0/24}
nodes:
  - name: gpu[01-02]
"""


class Site:
    """A folder with an inventory: BASE with text replaced, and more appended from line 13."""

    def __init__(self, folder):
        self.folder = folder
        self.path = folder / "pod.yaml"

    def write(self, more="", edit=None, plan=None):
        text = BASE
        for old, new in (edit or {}).items():
            assert old in text
            text = text.replace(old, new)
        if plan is not None:
            (self.folder / "plan.csv").write_bytes(plan.encode())
            more += "\ncabling: plan.csv"
        self.path.write_bytes((text + more + "\n").encode())
        return self.path

    def load(self, more="", edit=None, plan=None):
        return load(self.write(more, edit, plan))

    def refusal(self, more="", edit=None, plan=None):
        return self.refusal_of(self.write(more, edit, plan))

    def refusal_of(self, path):
        with pytest.raises(InventoryError) as caught:
            load(path)
        return str(caught.value).replace(f"{self.folder}/", "")


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)
