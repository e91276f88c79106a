import shutil
import subprocess
from pathlib import Path

import pytest
from support.sshd import Sshd

from railcheck.judge.benchmark import Job
from railcheck.measure.launchers import common, describe, launcher_for, mpirun
from railcheck.remote.protocol import Lost
from railcheck.tools.mpirun import too_few_files

CAPTURES = Path(__file__).parents[1] / "captures"
GONE = Lost("node-unreachable", "No answer.")


@pytest.fixture
def logins(stand_in, tmp_path):
    """A stand-in ssh that node3 and node4 refuse. Gives the addresses tried so far."""
    tried = tmp_path / "tried"
    tried.touch()
    stand_in(
        "ssh",
        f'while [ "$1" != -- ]; do shift; done; echo "$2" >> {tried}\n'
        'case $2 in node[34]) echo "$2: Permission denied (publickey)." >&2; exit 255;; esac',
    )
    return lambda: sorted(tried.read_text().split())


class Losing:
    """Loses a node once this many exchanges have passed."""

    def __init__(self, cluster, node, after):
        self.cluster, self.node, self.left = cluster, node, after

    def exchange(self, batches):
        self.left -= 1
        replies = self.cluster.exchange(batches)
        return replies | ({self.node: GONE} if self.left < 0 and self.node in batches else {})


def test_refused_logins_stop_only_their_job(make_inventory, local_cluster, stand_in, logins):
    stand_in("mpirun", "echo ran")
    launcher = launcher_for(make_inventory(), local_cluster)
    jobs = [Job(("node1", "node2", "node3", "node4"), ("prog",)), Job(("node5", "node6"), ("prog",))]
    refused, fine = launcher.run(jobs)
    assert refused.launch_error == (
        "launcher-ssh",
        "mpirun needs SSH without a prompt from node1 to node[3-4] (NODE: Permission denied (publickey).)",
    )
    assert set(refused.outputs) == {"ssh:node3", "ssh:node4"}
    node, output = fine.outputs["job"]
    assert (node, output.stdout, fine.launch_error) == ("node5", "ran\n", None)

    assert launcher.run(jobs)[0] == refused
    assert logins() == ["node2", "node3", "node4", "node6"]


def test_one_node_needs_no_ssh(make_inventory, local_cluster, stand_in, logins):
    stand_in("mpirun", "echo ran")
    (launched,) = launcher_for(make_inventory(), local_cluster).run([Job(("node3",), ("prog",))])
    assert launched.outputs["job"][1].ok
    assert logins() == []


def test_a_lost_node_is_not_an_ssh_fault(make_inventory, local_cluster, logins):
    launcher = launcher_for(make_inventory(), Losing(local_cluster, "node3", after=0))
    (launched,) = launcher.run([Job(("node1", "node3"), ("prog",))])
    assert (launched.lost, launched.launch_error, launched.outputs) == ({"node3": GONE}, None, {})


def test_a_node_that_dies_under_the_job_is_named(make_inventory, local_cluster, stand_in, logins):
    stand_in("mpirun", "exit 1")
    launcher = launcher_for(make_inventory(), Losing(local_cluster, "node2", after=2))
    (launched,) = launcher.run([Job(("node1", "node2"), ("prog",))])
    assert launched.lost == {"node2": GONE}
    assert launched.outputs["job"][1].exit_code == 1


def test_a_hung_job_leaves_the_others_alone(make_inventory, local_cluster, stand_in, monkeypatch):
    monkeypatch.setattr(mpirun, "GRACE_S", 0)
    stand_in("mpirun", 'case "$*" in *hang) exec sleep 60;; esac')
    jobs = [Job(("node1",), ("hang",), timeout_s=0.2), Job(("node2",), ("prog",), timeout_s=common.GRACE_S)]
    results = launcher_for(make_inventory(), local_cluster).run(jobs)
    assert [launched.outputs["job"][1].problem for launched in results] == ["timeout", None]


@pytest.mark.parametrize("home", ["/absent/openmpi", "/absent/hpcx/ompi"])
def test_missing_mpirun(make_inventory, local_cluster, home):
    (launched,) = launcher_for(make_inventory({"mpi_home": home}), local_cluster).run(
        [Job(("node1",), ("x",))]
    )
    cause, message = launched.launch_error
    assert (cause, launched.launch_error_at) == ("tool-missing", "node1")
    assert message.startswith(f"{home}/bin/mpirun is not installed")


def test_mpichs_mpirun_is_named(make_inventory, local_cluster, stand_in):
    stand_in("mpirun", f"cat {CAPTURES}/mpi/mpich-5.0.2-refusal.txt >&2; exit 255")
    (launched,) = launcher_for(make_inventory(), local_cluster).run([Job(("node1",), ("x",))])
    assert launched.launch_error[0] == "mpi-not-open-mpi"


@pytest.mark.parametrize(
    ("limits", "said"),
    [
        ("100:4096", "188\n"),
        ("1024:4096", "1024\n"),
        ("100:150", "mpirun needs 188 open files; raise the hard limit of 150"),
    ],
)
def test_mpirun_gets_a_file_for_each_host(make_inventory, stand_in, tmp_path, limits, said):
    stand_in("mpirun", "ulimit -Sn")
    inventory = make_inventory({"mpi_home": str(tmp_path)}, nodes=[{"name": "node[1-60]"}])
    line = describe(inventory, Job(tuple(inventory.nodes), ("x",)))
    done = subprocess.run(["prlimit", f"--nofile={limits}", "sh", "-c", line], capture_output=True, text=True)
    assert (done.stdout or too_few_files(done.stderr)) == said


def test_real_ssh_verifies_host_keys(make_inventory, local_cluster, stand_in, tmp_path):
    stand_in("mpirun", "echo ran")
    with Sshd(tmp_path / "sshd", nodes=2) as sshd:
        sshd.known_hosts.write_text(sshd.known_hosts.read_text().splitlines()[0])
        own_files = f"-F {sshd.ssh_config} -i {sshd.key} -o UserKnownHostsFile={sshd.known_hosts}"
        stand_in("ssh", f'exec {shutil.which("ssh")} {own_files} "$@"')
        nodes = [{"name": f"node{number}", "address": at} for number, at in enumerate(sshd.addresses, 2)]
        inventory = make_inventory(nodes=[{"name": "node1"}, *nodes], ssh={"port": sshd.port})
        (launched,) = launcher_for(inventory, local_cluster).run([Job(("node1", "node2", "node3"), ("x",))])
    assert launched.launch_error[1].endswith("from node1 to node3 (Host key verification failed.)")


@pytest.mark.skipif(not shutil.which("mpirun"), reason="Open MPI is not installed")
def test_a_login_hides_no_gpu_from_real_mpirun(make_inventory, local_cluster, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    job = Job(("node1",), ("printenv", "CUDA_VISIBLE_DEVICES"))
    (launched,) = launcher_for(make_inventory(expect={"gpus": 4}), local_cluster).run([job])
    assert launched.outputs["job"][1].stdout == "0,1,2,3\n"


@pytest.mark.skipif(not shutil.which("mpirun"), reason="Open MPI is not installed")
def test_real_mpirun_passes_values_as_text(make_inventory, local_cluster, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", "/login")
    text = "=a,b $(id); 'c'"
    env = {"A": text, "LD_LIBRARY_PATH": "/env"}
    job = Job(("node1",), ("sh", "-c", 'echo "$A|$B|$LD_LIBRARY_PATH"'), 3, env, {"node1": {"B": text}})
    (launched,) = launcher_for(make_inventory({"library_path": ["/a $b"]}), local_cluster).run([job])
    lines = launched.outputs["job"][1].stdout.splitlines()
    assert len(lines) == 3
    assert all(line.startswith(f"{text}|{text}|") and line.endswith("/env:/a $b:/login") for line in lines)
