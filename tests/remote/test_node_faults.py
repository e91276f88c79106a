"""Nodes that die, hang or are taken, over real SSH."""

import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.machine import wait_until
from support.processes import alive, parent, read_pids, run, shell

from railcheck.remote.protocol import Batch, Reply
from railcheck.remote.settings import Periods
from railcheck.remote.ssh import SshTransport

IMPATIENT = Periods(heartbeat_s=0.2, silence_s=1.5, grace_s=0.4)


@pytest.mark.parametrize(
    ("victim", "signal_number", "said"),
    [
        ("sshd", signal.SIGKILL, "connection ended"),
        ("sshd", signal.SIGSTOP, "No answer for 1.5 s"),
        ("runner", signal.SIGTERM, "sent a signal"),
        ("runner", signal.SIGHUP, "sent a signal"),
    ],
)
def test_node_lost_mid_command(start_sshd, connect, stack, tmp_path, victim, signal_number, said):
    sshd = start_sshd(2)
    bystander = stack.enter_context(subprocess.Popen(["sleep", "60"]))
    stack.callback(bystander.kill)
    cluster = connect(sshd.targets, SshTransport(sshd.options()), periods=IMPATIENT)
    hangs = Batch(run={"it": shell(f"sleep 60 & echo $PPID $$ $! > {tmp_path}/pids; wait")})
    exchange = stack.enter_context(ThreadPoolExecutor()).submit(
        cluster.exchange, {"node1": hangs, "node2": Batch()}
    )
    runner, *children = read_pids(tmp_path / "pids")
    pid = runner if victim == "runner" else parent(runner)
    os.kill(pid, signal_number)
    if signal_number == signal.SIGSTOP:
        stack.callback(os.kill, pid, signal.SIGKILL)

    replies = exchange.result(timeout=10)
    assert (replies["node1"].cause, replies["node2"]) == ("node-unreachable", Reply())
    assert said in replies["node1"].message
    assert cluster.exchange({"node1": hangs})["node1"] == replies["node1"]
    assert run(cluster, shell("true"), "node2").ok
    wait_until(lambda: not any(map(alive, [runner, *children])))
    assert bystander.poll() is None


def test_heartbeats_outlast_a_quiet_command_and_an_idle_connection(start_sshd, connect):
    sshd = start_sshd(2)
    cluster = connect(sshd.targets, SshTransport(sshd.options()), periods=IMPATIENT)
    assert run(cluster, shell("true"), "node2").ok
    assert run(cluster, shell("sleep 2.2"), "node1").ok
    assert run(cluster, shell("true"), "node2").ok


def test_second_run_is_told_who_holds_the_node(start_sshd, connect, tmp_path):
    sshd = start_sshd(2)
    first, second, third = (
        connect(sshd.targets, SshTransport(sshd.options()), run_id=name) for name in "123"
    )
    # Both nodes are this one machine.
    assert (
        list(first.exchange(dict.fromkeys(["node1", "node2"], Batch(claim="ann"))).values()) == [Reply()] * 2
    )

    lost = second.exchange({"node1": Batch(claim="bob", run={"it": shell(f"touch {tmp_path}/ran")})})["node1"]
    assert lost.cause == "node-held"
    assert "(ann)" in lost.message
    assert not (tmp_path / "ran").exists()

    began = time.monotonic()
    first.close()
    assert time.monotonic() - began < 3
    assert third.exchange({"node1": Batch(claim="cyd")})["node1"] == Reply()
