import json

import pytest
from support.node_samples import capture
from support.shared import shared_file, shared_files

from railcheck.tools import Unreadable, topology

TABLE = (
    "\t\x1b[4mGPU0\tGPU1\tNIC0\tNIC1\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID\x1b[0m\n"
    "GPU0\t X \tNV18\tPXB\tSOC\t0-23\t0\t\tN/A\n"
    "GPU1\tNV18\t X \tNODE\tPIX\t0-23\t0\t\tN/A\n"
    "NIC0\tPXB\tNODE\t X \tSYS\n"
    "NIC1\tSOC\tPIX\tSYS\t X \n"
    "\nNIC Legend:\n\n  NIC0: mlx5_10\n  NIC1: mlx5_1\n"
)


@pytest.mark.parametrize("text", [TABLE, TABLE.expandtabs().replace("\x1b", "").replace("\n", "\r\n")])
def test_nics_take_their_names_from_the_legend(text):
    table = topology.parse(text)
    assert (table.gpus, table.nics, table.nvlinks) == ((0, 1), ("mlx5_10", "mlx5_1"), {(0, 1): 18})
    assert (table.relation(0, "mlx5_10"), table.relation("mlx5_1", 0)) == ("PXB", "SYS")
    assert table.nearest_nics(1) == ("mlx5_1",)


def test_distances_order_relations():
    nearest_first = ["X", "NV4", "PIX", "PXB", "PHB", "NODE", "SYS"]
    assert [topology.distance(relation) for relation in nearest_first] == list(range(7))


@pytest.mark.parametrize(
    "text",
    [
        "",
        TABLE * 2,
        TABLE[: TABLE.index("NIC1\tSOC")],
        TABLE.replace("PXB", "PX", 1),
        TABLE.replace("mlx5_10", "mlx5_1"),
    ],
    ids=["empty", "two tables", "row missing", "garbled cell", "name twice"],
)
def test_unreadable(text):
    with pytest.raises(Unreadable):
        topology.parse(text)


@pytest.mark.parametrize("path", shared_files("corpus/nvidia-smi-topo/*"), ids=lambda path: path.stem)
def test_corpus(path):
    expected = json.loads(shared_file("corpus/expected.json").read_text())[f"nvidia-smi-topo/{path.name}"]
    table = topology.parse(path.read_text())
    assert {"gpus": len(table.gpus), "nics": len(table.nics)} == expected
    assert all(table.relation(other, one) == relation for (one, other), relation in table.relations.items())


def test_a_real_machine_without_nics():
    table = topology.parse(capture("gpu/topo-m.txt"))
    assert (table.gpus, table.nics, table.nearest_nics(0)) == ((0,), (), ())


def test_two_tables_amid_prose():
    first, second = topology.parse_all(shared_file("field-reports/topology-thread.txt").read_text())
    assert (first.nics, any(first.nvlinks.values())) == (("mlx4_0",), False)
    assert second.nvlinks == {(0, 1): 2, (0, 2): 2, (0, 3): 0, (1, 2): 0, (1, 3): 1, (2, 3): 2}
    assert second.nearest_nics(3) == ("mlx5_2", "mlx5_3")
