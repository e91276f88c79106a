"""A site that nobody tuned: docker0, strict reverse-path filtering on a shared subnet, a killing epilog."""

import pytest
import yaml

from lab.command import railcheck, railcheck_run
from lab.gpus import BUSBW, gpu_stand_ins, stand_in_unaided
from lab.wiring import NODES, PORTS


@pytest.fixture(scope="module")
def site(lab):
    with gpu_stand_ins(lab), stand_in_unaided(lab), lab.filtered_shared_subnet():
        yield lab


def bring_up(lab, folder, launcher):
    draft = lab.discover(folder)
    assert yaml.safe_load(draft.read_text())["nccl"].get("launcher", "mpirun") == launcher
    assert railcheck("setup", draft, "--apply", "--yes", cwd=folder).returncode == 0

    limits = lab.limits() | dict.fromkeys(("nccl_node_busbw", "nccl_fabric_busbw"), 0.8 * BUSBW)
    draft.write_text(draft.read_text() + yaml.safe_dump({"limits": limits}))
    return draft


def test_under_slurm(site, tmp_path):
    draft = bring_up(site, tmp_path, "slurm")
    with site.killing_epilog():
        run = railcheck_run(draft)
        kills = site.epilog_kills()

    assert (run.verdict, run.results["partial"]) == (("accepted", 0), False)
    assert min(kills.values()) > 2
    assert run.outcomes("test_reverse_path") == ["passed"] * len(NODES)
    assert run.outcomes("test_write") == ["passed"] * len(PORTS)
    assert run.outcomes("test_gpus_under_nccl") == ["passed"] * len(NODES)
    assert run.outcomes("test_cluster") == ["passed"]


def test_under_mpirun(site, tmp_path):
    """One job stands for all, and the transfers do not depend on the launcher."""
    with site.partition_down():
        run = railcheck_run(bring_up(site, tmp_path, "mpirun"), "-k", "tests_fabric or test_cluster")

    assert run.verdict == ("accepted", 0)
    assert run.outcomes("test_cluster") == ["passed"]
