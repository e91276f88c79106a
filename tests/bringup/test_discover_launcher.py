"""The `nccl` section of a draft. The programs' answers are written here, in their form."""

import pytest
from bringup.edited import Edited
from support import static_suite

from railcheck.inventory.schema import Slurm
from railcheck.remote.protocol import CONTROLLER
from railcheck.simulator.cluster import SimulatedCluster

NODES = ("gpu01", "gpu02", "gpu03")
PLUGINS = (
    "MPI plugin types are...\n\tnone\n\tpmi2\n\tpmix\nspecific pmix plugin versions available: pmix_v4\n"
)
NCCL_TESTS = "/opt/nccl-tests/build/all_reduce_perf"
MPICH = "HYDRA build details:\n    Version:                                 4.0.2\n"


def rows(partition="batch*", nodes=NODES, *, state="idle", gres="gpu:h100:2(S:0-1)", availability="up"):
    return "".join(f"{node}|{partition}|{availability}|{state}|{gres}\n" for node in nodes)


@pytest.fixture
def drafted(make_inventory, discover):
    def with_(*programs, answers=()):
        links = {path: path for path in (NCCL_TESTS, *programs)}
        draft = discover(Edited(SimulatedCluster(make_inventory()), links, answers=answers))
        return draft.inventory.document.nccl, draft.said

    return with_


@pytest.mark.parametrize(
    ("sinfo", "slurm"),
    [
        (rows("all") + rows(), Slurm(partition="batch")),
        (rows(nodes=["cpu1", "gpu01"]) + rows("gpu", state="mixed"), Slurm(partition="gpu")),
        (rows(availability="down") + rows("new"), Slurm(partition="new")),
        (rows(gres="(null)"), Slurm(partition="batch", gres=False)),
    ],
)
def test_slurm_starts_the_jobs_where_it_has_the_nodes(drafted, sinfo, slurm):
    nccl, _ = drafted(answers={CONTROLLER: {"sinfo": sinfo, "srun": PLUGINS}})
    assert (nccl.launcher, nccl.login_node, nccl.slurm) == ("slurm", None, slurm)


def test_srun_runs_on_a_node_when_the_controller_is_not_of_this_slurm(drafted):
    elsewhere = {"sinfo": rows(nodes=["other1"]), "srun": PLUGINS}
    nccl, _ = drafted(answers={CONTROLLER: elsewhere, "gpu01": {"sinfo": rows(), "srun": PLUGINS}})
    assert (nccl.launcher, nccl.login_node) == ("slurm", "gpu01")


@pytest.mark.parametrize(
    ("sinfo", "plugins", "obstacle"),
    [
        (rows(nodes=NODES[:2]) + rows(nodes=["gpu03"], state="drained"), PLUGINS, "no job on gpu03"),
        (rows(nodes=NODES[:2]), PLUGINS, "no job on gpu03"),
        (rows(nodes=NODES[:2]) + rows("other", ["gpu03"]), PLUGINS, "no partition holds them all"),
        (rows(), "MPI plugin types are...\n\tnone\n\tpmi2\n", "no pmix plugin"),
    ],
)
def test_mpirun_stays_where_srun_could_not_start_the_jobs(drafted, sinfo, plugins, obstacle):
    nccl, said = drafted(answers={CONTROLLER: {"sinfo": sinfo, "srun": plugins}})
    assert nccl.launcher == "mpirun"
    assert obstacle in said


def test_the_build_of_nccl_tests_with_mpi_is_preferred(drafted):
    assert drafted()[0].model_dump(exclude_defaults=True) == {"bin_dir": "/opt/nccl-tests/build"}
    nccl, _ = drafted("/usr/local/bin/all_reduce_perf_mpi")
    assert (nccl.bin_dir, nccl.suffix) == ("/usr/local/bin", "_mpi")


def test_the_open_mpi_on_path_is_kept(drafted):
    assert drafted("/opt/hpcx/ompi/bin/mpirun")[0].mpi_home is None


def test_another_mpi_on_path_gives_way_to_the_newest_open_mpi(make_inventory, discover):
    homes = (NCCL_TESTS, *(f"/opt/hpcx-v2.{minor}/ompi/bin/mpirun" for minor in (9, 21)))
    answers = {node: {"mpirun": MPICH} for node in NODES}
    cluster = Edited(SimulatedCluster(make_inventory()), {path: path for path in homes}, answers=answers)
    inventory = discover(cluster).inventory
    assert inventory.document.nccl.mpi_home == "/opt/hpcx-v2.21/ompi"
    assert inventory.document.expect.mpi.startswith("Open MPI")
    assert static_suite.run_on(cluster, inventory).failed == {}


def test_a_site_without_open_mpi_is_told(drafted):
    nccl, said = drafted(answers={node: {"mpirun": MPICH} for node in NODES})
    assert nccl.launcher == "direct"
    assert "Open MPI is in none of the usual folders" in said
