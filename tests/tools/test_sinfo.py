"""Apart from the captures, the samples are written here, in Slurm's form."""

import pytest
from support.node_samples import capture

from railcheck.tools import Unreadable, sinfo


def test_real_slurm():
    members = sinfo.parse(capture("slurm/sinfo.txt"))
    assert members == [
        sinfo.Member(f"node{number}", "lab", True, True, False, "idle") for number in (1, 2, 3)
    ]
    assert sinfo.has_pmix(capture("slurm/mpi-list.txt"))


def test_a_node_is_listed_once_for_each_partition():
    assert sinfo.parse("a1|batch*|up|idle|nic:4,gpu:h100:8(S:0-1)\na1|debug|down|idle|(null)\n") == [
        sinfo.Member("a1", "batch", is_default_partition=True, takes_jobs=True, has_gpus=True, state="idle"),
        sinfo.Member(
            "a1", "debug", is_default_partition=False, takes_jobs=False, has_gpus=False, state="idle"
        ),
    ]


@pytest.mark.parametrize("state", ["drained", "draining", "down*", "idle*", "idle~", "reserved", "unknown"])
def test_only_a_working_node_takes_jobs(state):
    assert not sinfo.parse(f"a1|batch|up|{state}|(null)")[0].takes_jobs


def test_an_error_is_no_list_of_nodes():
    with pytest.raises(Unreadable, match="Unable to contact"):
        sinfo.parse("slurm_load_partitions: Unable to contact slurm controller (connect failure)\n")


def test_pmix_is_found_in_the_older_form_too():
    assert sinfo.has_pmix("srun: MPI types are...\nsrun: pmi2\nsrun: pmix\nsrun: pmix_v3\n")
    assert not sinfo.has_pmix("srun: error: mpi/pmix_v4: can not load PMIx library\nsrun: pmi2\n")
