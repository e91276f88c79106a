"""Logins that are ended from outside, as by a Slurm epilog, over real SSH."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from support.machine import wait_until
from support.processes import alive, parent, read_pids, run, shell

from railcheck.remote.holdings import INTERRUPTED
from railcheck.remote.pipes import CommandTransport
from railcheck.remote.protocol import Batch, Lost, Reply
from railcheck.remote.settings import Periods, Target
from railcheck.remote.ssh import SshTransport

PAM_SAYS = "Access denied by pam_slurm_adopt: you have no active jobs on this node"


def ask(cluster, batch):
    return cluster.exchange({"node1": batch})["node1"]


def runner_of(cluster):
    return int(ask(cluster, Batch(run={"it": shell("echo $PPID")}, repeatable=True)).outputs["it"].stdout)


def end_login(cluster, number=signal.SIGKILL):
    runner = runner_of(cluster)
    if number == signal.SIGKILL:
        os.kill(parent(runner), number)
    with suppress(ProcessLookupError):  # It may have left with its shell.
        os.kill(runner, number)
    wait_until(lambda: not alive(runner))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_the_node_is_held_again_each_time_without_a_batch(sshd, over_ssh, connect, number):
    cluster = over_ssh(sshd)
    assert ask(cluster, Batch(claim="ann")) == Reply()
    for logins in (2, 3, 4):
        end_login(cluster, number)
        wait_until(lambda logins=logins: sshd.logins() == logins)  # Until then the claim may be the old one.
        wait_until(lambda: f"@{sshd.env['RAILCHECK_LOCK']}" in unix_sockets())
    second = connect(sshd.targets, SshTransport(sshd.options()), run_id="second")
    assert "(ann)" in ask(second, Batch(claim="bob")).message
    assert run(cluster, shell("true")).ok


def test_a_login_whose_shell_alone_is_killed_is_repeated(start_sshd, over_ssh):
    cluster = over_ssh(start_sshd(profile="true"))  # So that a shell stays between sshd and the runner.
    runner = runner_of(cluster)
    os.kill(parent(runner), signal.SIGKILL)
    wait_until(lambda: not alive(runner))
    assert runner_of(cluster) != runner


def unix_sockets():
    with open("/proc/net/unix") as table:
        return table.read()


def test_the_claim_passes_on_from_a_runner_that_is_slow_to_leave(sshd, over_ssh, connect, tmp_path):
    cluster = over_ssh(sshd)
    linger = shell(f"until [ -e {tmp_path}/go ]; do sleep 0.05; done")
    ask(cluster, Batch(claim="ann", on_close={"linger": linger}))
    old = runner_of(cluster)
    os.kill(old, signal.SIGTERM)
    wait_until(lambda: sshd.logins() == 2)
    assert runner_of(cluster) != old
    (tmp_path / "go").touch()
    wait_until(lambda: not alive(old))
    wait_until(lambda: f"@{sshd.env['RAILCHECK_LOCK']}" in unix_sockets())


def test_an_epilog_that_is_still_killing_is_outlasted(start_sshd, over_ssh, tmp_path):
    sshd = start_sshd(profile=f"[ ! -e {tmp_path}/epilog ] || kill -9 $PPID $$")
    cluster = over_ssh(sshd)
    runner_of(cluster)
    (tmp_path / "epilog").touch()
    end_login(cluster)
    wait_until(lambda: sshd.logins() >= 4)
    (tmp_path / "epilog").unlink()
    assert run(cluster, shell("true")).ok


def test_samples_survive_and_sampling_goes_on(sshd, over_ssh, tmp_path):
    cluster = over_ssh(sshd)
    script = (
        f"echo $$ >> {tmp_path}/pids; printf 'from %s\\ntorn' $$; while kill -0 $PPID; do sleep 0.1; done"
    )
    ask(cluster, Batch(serve={"it": shell(script, resumes=True)}))
    for count in 1, 2:
        wait_until(lambda count=count: len(read_pids(tmp_path / "pids")) == count)
        time.sleep(1)
        end_login(cluster)
    wait_until(lambda: len(read_pids(tmp_path / "pids")) == 3)
    output = ask(cluster, Batch(collect_s=0.2)).outputs["it"]
    assert output.stdout == "".join(f"from {pid}\n" for pid in read_pids(tmp_path / "pids")) + "torn"
    assert output.stderr.count(INTERRUPTED) == 2


def test_a_server_that_cannot_resume_costs_the_node(sshd, over_ssh):
    cluster = over_ssh(sshd)
    ask(cluster, Batch(serve={"it": shell("sleep 60")}))
    end_login(cluster, signal.SIGTERM)
    assert ask(cluster, Batch(collect_s=0)).cause == "node-unreachable"


def test_a_repeatable_batch_is_sent_again(sshd, over_ssh, tmp_path):
    once = shell(f"mkdir {tmp_path}/once 2>/dev/null && kill -9 $PPID; echo done")
    assert ask(over_ssh(sshd), Batch(run={"it": once}, repeatable=True)).outputs["it"].stdout == "done\n"


def test_a_batch_that_ends_every_login_is_given_up(sshd, connect):
    cluster = connect(sshd.targets, SshTransport(sshd.options()), periods=Periods(reconnect_s=1))
    assert (
        ask(cluster, Batch(run={"it": shell("kill -9 $PPID")}, repeatable=True)).cause == "node-unreachable"
    )


def test_a_dead_node_is_lost_at_once(sshd, over_ssh):
    cluster = over_ssh(sshd)
    runner_of(cluster)
    sshd.stop()
    end_login(cluster)
    began = time.monotonic()
    assert "Cannot connect" in ask(cluster, Batch()).message
    assert time.monotonic() - began < 10


def test_a_run_that_took_the_node_meanwhile_keeps_it(start_sshd, over_ssh, connect, tmp_path):
    gate = tmp_path / "gate"
    sshd = start_sshd(profile=f"if rm {gate}; then until [ -e {gate}-open ]; do sleep 0.05; done; fi")
    first = over_ssh(sshd)
    ask(first, Batch(claim="ann"))
    gate.touch()
    end_login(first)
    wait_until(lambda: not gate.exists())
    assert ask(connect(sshd.targets, SshTransport(sshd.options()), run_id="2"), Batch(claim="bob")) == Reply()
    (tmp_path / "gate-open").touch()
    assert ask(first, Batch()).cause == "node-held"


def test_closing_does_not_wait_for_a_node_that_keeps_ending_logins(start_sshd, over_ssh, tmp_path):
    sshd = start_sshd(profile=f"[ ! -e {tmp_path}/epilog ] || exit")
    cluster = over_ssh(sshd)
    runner_of(cluster)
    (tmp_path / "epilog").touch()
    end_login(cluster)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(ask, cluster, Batch())
        pool.submit(cluster.close).result(timeout=10)
        assert isinstance(waiting.result(timeout=10), Lost)


def test_pam_slurm_adopt_is_answered_with_what_to_do(start_sshd, over_ssh, connect, tmp_path):
    """sshd sends a PAM module's words as a banner."""
    (tmp_path / "banner").write_text(f"{PAM_SAYS}\n")
    sshd = start_sshd(config=f"Banner {tmp_path}/banner\nDenyUsers *")
    ssh = ["sh", "-c", f"echo '{PAM_SAYS}' >&2; echo 'Connection closed by 127.0.1.1 port 22' >&2"]
    for cluster in over_ssh(sshd), connect([Target("node1", "node1")], CommandTransport(ssh)):
        lost = ask(cluster, Batch())
        assert (lost.cause, "`salloc`" in lost.message) == ("ssh-login-refused", True)
