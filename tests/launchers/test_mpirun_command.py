import shlex

import pytest

from railcheck.judge.benchmark import Job
from railcheck.measure.launchers import describe

PAIR = Job(("node1", "node2"), ("/opt/all_reduce_perf", "-g", "1"), 8, {"NCCL_IB_HCA": "=mlx5_0:1,mlx5_1:1"})


def words(inventory, job=PAIR):
    return shlex.split(describe(inventory, job))


def settings(argv):
    pairs = [(argv[at + 1], argv[at + 2]) for at, word in enumerate(argv) if word in ("--mca", "-mca")]
    assert len(dict(pairs)) == len(pairs), "mpirun refuses a parameter that is given twice"
    return dict(pairs)


def test_a_pair(make_inventory):
    inventory = make_inventory({"interface": "10.0.0.0/24"}, ssh={"user": "ops", "port": 2222})
    assert describe(inventory, PAIR) == (
        "mpirun --allow-run-as-root --bind-to none --map-by slot --timeout 600 --mca plm_rsh_args "
        "'-o BatchMode=yes -o StrictHostKeyChecking=yes -o ConnectTimeout=15 -p 2222 -l ops' "
        "--mca plm_rsh_no_tree_spawn 1 --mca orte_keep_fqdn_hostnames 1 "
        "--mca pml ob1 --mca btl self,vader,tcp --mca coll_hcoll_enable 0 "
        "--mca oob_tcp_if_include 10.0.0.0/24 --mca btl_tcp_if_include 10.0.0.0/24 "
        "-np 16 --host localhost:8,node2:8 -x NCCL_IB_HCA==mlx5_0:1,mlx5_1:1 "
        "-x CUDA_VISIBLE_DEVICES=0,1,2,3,4,5,6,7 /opt/all_reduce_perf -g 1"
    )


def test_the_sites_mpi_keeps_its_transports(make_inventory):
    argv = words(make_inventory({"interface": "eth0"}), Job(PAIR.nodes, ("osu_bw",), site_mpi=True))
    assert not [name for name in settings(argv) if name.startswith(("pml", "btl", "coll"))]


def test_a_sites_parameter_replaces_ours(make_inventory):
    argv = words(make_inventory({"launcher_args": ["-mca", "btl", "^openib"]}))
    assert settings(argv)["btl"] == "^openib"


def test_hpcx_brings_its_own_ucx(make_inventory):
    argv = words(make_inventory({"mpi_home": "/opt/hpcx/ompi", "library_path": ["/opt/nccl/lib"]}))
    assert argv[4].startswith("/opt/nccl/lib:/opt/hpcx/ompi/lib:/opt/hpcx/ucx/lib:")
    assert argv[5:8] == ["env", "OPAL_PREFIX=/opt/hpcx/ompi", "/opt/hpcx/ompi/bin/mpirun"]
    assert "-x OPAL_PREFIX -x LD_LIBRARY_PATH" in " ".join(argv)


@pytest.mark.parametrize(("folder", "hpcx"), [("ompi4", True), ("ompi5", True), ("ompi-site", False)])
def test_hpcx_names_its_further_builds_by_number(make_inventory, folder, hpcx):
    line = describe(make_inventory({"mpi_home": f"/opt/hpcx/{folder}"}), PAIR)
    assert ("OPAL_PREFIX" in line, "/opt/hpcx/ucx/lib" in line) == (hpcx, hpcx)


def test_ranks_on_other_nodes_get_the_inventorys_path(make_inventory):
    assert "-x PATH" in describe(make_inventory(path=["/opt/bin"]), PAIR)


def test_every_application_context_gets_the_shared_variables(make_inventory):
    node_env = {"node1": {"H": "a"}, "node2": {"H": "b"}, "node3": {"H": "b"}}
    job = Job(tuple(node_env), ("prog",), 2, {"A": "1"}, node_env)
    assert describe(make_inventory(expect={"gpus": 0}), job).endswith(
        "-np 2 --host localhost:2 -x A=1 env H=a prog : -np 4 --host node2:2,node3:2 -x A=1 env H=b prog"
    )


@pytest.mark.parametrize(("third_port", "ending"), [(2222, "-p 2222"), (2223, "ConnectTimeout=15")])
def test_a_port_is_given_only_if_the_other_nodes_share_it(make_inventory, third_port, ending):
    nodes = [{"name": "node1"}, {"name": "node2", "port": 2222}, {"name": "node3", "port": third_port}]
    argv = words(make_inventory(nodes=nodes), Job(("node1", "node2", "node3"), ("prog",)))
    assert settings(argv)["plm_rsh_args"].endswith(ending)
