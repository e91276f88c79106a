"""A launcher that cannot work costs seconds and one finding, and stops no job of sound nodes."""

import pytest
from support.rehearsal import rehearse, write_inventory
from support.runs import run

from railcheck.inventory.load import load
from railcheck.judge.benchmark import Job
from railcheck.measure.launchers import Launched, launcher_for
from railcheck.measure.launchers.trial import TriedFirst
from railcheck.remote.protocol import Output
from railcheck.simulator.cluster import SimulatedCluster
from railcheck.tools import nccl_tests

SERIES = ("node", "pair", "cluster")
ARGV = nccl_tests.argv("all_reduce_perf", first_bytes=2**20, last_bytes=2**30)


def inventory(folder, launcher="mpirun", nodes=6, **nccl):
    return write_inventory(folder, nodes, nccl={"launcher": launcher, **nccl})


def measured(rehearsal):
    return {each.request.nodes for each in rehearsal.attempts if rehearsal.judged.grade(each) == "good"}


@pytest.mark.parametrize(
    ("launcher", "fault", "cause"),
    [
        ("mpirun", "mpi-cannot-connect@{}", "mpi-cannot-connect"),
        ("slurm", "mpi-cannot-connect@{}", "mpi-cannot-connect"),
        ("mpirun", "mpi-not-open-mpi@{}", "mpi-not-open-mpi"),
        ("mpirun", "tool-missing@{}:tool=mpirun", "tool-missing"),
        ("mpirun", "tool-missing@{}:tool=nccl-tests", "tool-missing"),
        ("slurm", "tool-missing@{}:tool=nccl-tests", "tool-missing"),
    ],
)
@pytest.mark.parametrize("where", ["gpu[01-06]", "gpu01", "gpu04", "gpu[01,03]"])
def test_one_finding_names_the_nodes(tmp_path, launcher, fault, cause, where):
    rehearsal = rehearse(inventory(tmp_path, launcher), fault.format(where), series=SERIES)

    assert [(found.cause, found.kind, found.where) for found in rehearsal.findings] == [
        (cause, "setup", where)
    ]
    assert rehearsal.failed == []
    assert (("gpu05", "gpu06") in measured(rehearsal)) == (where != "gpu[01-06]")


@pytest.mark.parametrize("bad", ["gpu01", "gpu02", "gpu03"])
def test_one_of_three_nodes_is_singled_out(tmp_path, bad):
    rehearsal = rehearse(inventory(tmp_path, nodes=3), f"mpi-cannot-connect@{bad}", series=("cluster",))
    assert rehearsal.summary() == [("mpi-cannot-connect", "confirmed", bad)]


@pytest.mark.parametrize("launcher", ["mpirun", "slurm"])
def test_a_hang_costs_seconds_and_only_once(tmp_path, launcher):
    site = load(inventory(tmp_path, launcher))
    cluster = SimulatedCluster(site, faults=["mpi-cannot-connect@gpu[01-06]"])
    tried, began = TriedFirst(launcher_for(site, cluster), site), cluster.model.now
    for _ in range(3):
        (launched,) = tried.run([Job(tuple(site.nodes), ARGV, 8)])
        assert (launched.launch_error[0], list(launched.outputs)) == ("mpi-cannot-connect", ["trial"])
    assert cluster.model.now - began < 45


@pytest.mark.parametrize("fault", ["memlock-limit@gpu02", "fabric-manager-not-running@gpu02"])
def test_what_fails_after_mpi_is_left_to_the_real_jobs(tmp_path, fault):
    rehearsal = rehearse(inventory(tmp_path), fault, series=("pair",))
    assert not [each for each in rehearsal.attempts if each.launch_error]
    assert [found.where for found in rehearsal.findings] == ["gpu02"]


def test_a_site_that_refuses_our_interface_keeps_its_own(tmp_path):
    class Tuned:
        def run(self, jobs):
            return [Launched({"job": ("gpu01", Output(job.argv, int(job.choose_interface)))}) for job in jobs]

    (launched,) = TriedFirst(Tuned(), load(inventory(tmp_path))).run([Job(("gpu01", "gpu02"), ARGV)])
    assert launched.outputs["job"][1].argv == ARGV
    assert launched.outputs["job"][1].ok


def test_a_slow_site_is_given_longer(tmp_path):
    class Slow:
        def run(self, jobs):
            return [self.start(job, 25 if "gpu03" in job.nodes else 15) for job in jobs]

        def start(self, job, needs_s):
            took_s = min(needs_s, job.program_limit_s or job.timeout_s)
            return Launched({"job": ("gpu01", Output(job.argv, int(took_s < needs_s), duration_s=took_s))})

    job = Job(("gpu01", "gpu02", "gpu03", "gpu04"), ARGV)
    (launched,) = TriedFirst(Slow(), load(inventory(tmp_path))).run([job])
    assert launched.outputs["job"][1].ok


def test_the_failure_is_judged_again_from_the_evidence(tmp_path):
    path = inventory(tmp_path, nodes=4)
    first = run(path, "-m", "nccl", "--fault=mpi-cannot-connect@gpu03")
    again = run(path, f"--rejudge={first.folder}")

    assert first.findings == [("mpi-cannot-connect", "confirmed", "gpu03")]
    assert (again.exit_code, again.results["findings"]) == (10, first.results["findings"])
    # Three times the simulator's slowest sound trial.
    assert any("--timeout 25" in str(check["attachments"]) for check in again.checks(outcome="not_checked"))


@pytest.mark.parametrize("login", [{}, {"login_node": "gpu01"}], ids=["controller", "compute node"])
def test_an_epilog_costs_nothing(tmp_path, login):
    done = run(
        inventory(tmp_path, "slurm", nodes=4, **login), "-m", "nccl", "--fault=slurm-epilog@gpu[01-04]"
    )
    assert (done.exit_code, done.findings) == (0, [])
