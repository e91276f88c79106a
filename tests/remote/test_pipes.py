import os
import socket

import pytest
from support.processes import alive, read_pids, run, shell

from railcheck.remote.pipes import CommandTransport
from railcheck.remote.protocol import CONTROLLER, Batch
from railcheck.remote.settings import Periods, Target

NODE = Target("node1", "localhost")


def lost(cluster):
    return cluster.exchange({"node1": Batch()})["node1"]


def test_command_that_joins_its_arguments(connect, sshd):
    ssh = ["ssh", "-F", "none", "-i", str(sshd.key), f"-oUserKnownHostsFile={sshd.known_hosts}"]
    cluster = connect(sshd.targets, CommandTransport([*ssh, "-p", str(sshd.port), "{address}"]))
    assert run(cluster, shell("echo $SSH_CONNECTION")).stdout.split()[2] == sshd.addresses[0]


def test_command_that_keeps_its_arguments_gets_names_as_data(connect):
    address = "$(id); '{name}'"
    cluster = connect([Target("node1", address)], CommandTransport(["env", "WHERE={name} {address}"]))
    assert run(cluster, shell('echo "$WHERE"')).stdout == f"node1 {address}\n"


def test_leading_dash_never_becomes_an_option(connect):
    targets = [Target("node1", "-x=1")]
    assert "begins with a dash" in lost(connect(targets, CommandTransport(["env", "{address}"]))).message
    assert run(connect(targets, CommandTransport(["env", "--", "{address}"])), shell("true")).ok


@pytest.mark.parametrize(
    ("template", "said"),
    [
        (["no-such-tool"], "Cannot start no-such-tool"),
        (["sh", "-c", "echo pod not found >&2; exit 1"], "(pod not found)"),
    ],
)
def test_failing_command(connect, template, said):
    reply = lost(connect([NODE], CommandTransport(template)))
    assert reply.cause == "node-unreachable"
    assert said in reply.message


def test_command_that_only_chatters_is_given_up_and_ended(connect, tmp_path):
    transport = CommandTransport(
        ["sh", "-c", f"echo $$ > {tmp_path}/pid; while sleep 0.05; do echo wait; done"]
    )
    cluster = connect([NODE], transport, periods=Periods(start_s=0.4))
    assert "No answer for 0.4 s" in lost(cluster).message
    cluster.close()
    assert not alive(*read_pids(tmp_path / "pid"))


def test_controller_is_this_machine_and_other_nodes_stay_unconnected(connect, tmp_path):
    cluster = connect([NODE], CommandTransport(["touch", f"{tmp_path}/connected"]))
    assert (
        run(cluster, shell("pwd; uname -n"), CONTROLLER).stdout == f"{os.getcwd()}\n{socket.gethostname()}\n"
    )
    assert not (tmp_path / "connected").exists()
