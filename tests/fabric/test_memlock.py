"""The limit that counts is the one that a job's ranks get."""

import math

import pytest
from support.rehearsal import write_inventory

from railcheck.inventory.load import load
from railcheck.judge.checking import NotApplicable, new_trail
from railcheck.judge.facts import Fleet, reads
from railcheck.judge.records import NodeRecord
from railcheck.remote.protocol import Output
from railcheck.tools import memlock

LIMITED = "Max locked memory         8388608              8388608              bytes\n"
UNLIMITED = "Max locked memory         unlimited            unlimited            bytes\n"
ROOT, ROOT_IN_DOCKER, USER = "000001ffffffffff", "00000000a80425fb", "0000000000000000"


@pytest.fixture
def limit(tmp_path):
    def limit(launcher, login, user="ops", capabilities=None, slurmd=None):
        nccl = {"launcher": launcher} | ({"kubernetes": {"image": "i"}} if launcher == "kubernetes" else {})
        record = NodeRecord({memlock.LIMITS_PATH: login}, outputs={reads.USER.key: Output(("id",), 0, user)})
        if capabilities:
            record.files[memlock.STATUS_PATH] = f"CapPrm:\t{ROOT}\nCapEff:\t{capabilities}\n"
        if slurmd:
            record.outputs[reads.SLURMD_MEMLOCK.key] = Output(memlock.SLURMD_LIMITS_ARGV, 0, slurmd)
        node = Fleet(load(write_inventory(tmp_path, nccl=nccl)), {"gpu01": record}).node("gpu01")
        with new_trail() as trail:
            return node.memlock_of_ranks[0], bool(trail.notes)

    return limit


@pytest.mark.parametrize(
    ("user", "capabilities", "exempt"),
    [("root", ROOT, True), ("root", ROOT_IN_DOCKER, False), ("ops", USER, False), ("root", None, True)],
)
def test_cap_ipc_lock_lifts_the_logins_limit(limit, user, capabilities, exempt):
    assert limit("mpirun", LIMITED, user, capabilities) == (math.inf if exempt else 2**23, exempt)


def test_slurms_tasks_get_slurmds(limit):
    assert limit("slurm", LIMITED, slurmd=UNLIMITED) == (math.inf, False)
    assert limit("slurm", UNLIMITED, slurmd=LIMITED) == (2**23, False)


def test_without_slurmds_the_logins_is_judged_and_noted(limit):
    assert limit("slurm", LIMITED) == (2**23, True)


def test_pods_have_the_capability(limit):
    with pytest.raises(NotApplicable):
        limit("kubernetes", LIMITED)
