"""A controller that is interrupted, killed, frozen or short of files, as a process of its own."""

import pickle
import signal
import subprocess
import sys

import pytest
from support.machine import wait_until
from support.processes import alive, read_pids, shell

from railcheck.remote.protocol import Batch

CONTROLLER = """
import pickle, signal, sys
from railcheck.remote.cluster import RemoteCluster
from railcheck.remote.settings import Periods
from railcheck.remote.ssh import SshTransport

signal.signal(signal.SIGINT, signal.default_int_handler)
targets, options, batch, silence_s = pickle.load(open(sys.argv[1], "rb"))
periods = Periods(heartbeat_s=0.2, silence_s=silence_s, grace_s=0.4)
cluster = RemoteCluster(targets, SshTransport(options), run_id="run", periods=periods)
try:
    replies = cluster.exchange({target.name: batch for target in targets})
    print(*{getattr(reply, "message", "answered") for reply in replies.values()})
except KeyboardInterrupt:
    print("interrupted")
finally:
    cluster.close()
"""


@pytest.fixture
def start_controller(stack, tmp_path):
    def start(sshd, batch, limits="true", silence_s=20):
        (tmp_path / "job").write_bytes(pickle.dumps((sshd.targets, sshd.options(), batch, silence_s)))
        argv = ["sh", "-c", f'{limits}; exec "$@"', "sh", sys.executable, "-c", CONTROLLER, tmp_path / "job"]
        process = stack.enter_context(
            subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        )
        stack.callback(process.kill)
        return process

    return start


@pytest.fixture
def stubborn(tmp_path):
    return Batch(
        on_close={"it": shell(f"touch {tmp_path}/cleaned")},
        run={"it": shell(f"trap '' TERM; sleep 60 & echo $PPID $$ $! > {tmp_path}/pids; wait")},
    )


def test_ctrl_c_leaves_nothing_once_close_returns(sshd, start_controller, stubborn, tmp_path):
    controller = start_controller(sshd, stubborn)
    _, *children = read_pids(tmp_path / "pids")
    controller.send_signal(signal.SIGINT)
    assert controller.communicate(timeout=5)[0] == "interrupted\n"
    assert not any(map(alive, children))
    assert (tmp_path / "cleaned").exists()


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_node_cleans_up_after_a_dead_controller(sshd, start_controller, stubborn, tmp_path, signal_number):
    controller = start_controller(sshd, stubborn)
    pids = read_pids(tmp_path / "pids")
    controller.send_signal(signal_number)
    wait_until(lambda: not any(map(alive, pids)))
    assert (tmp_path / "cleaned").exists()


def test_frozen_controller_is_given_up_and_told_so(sshd, start_controller, stubborn, tmp_path):
    controller = start_controller(sshd, stubborn, silence_s=1.5)
    pids = read_pids(tmp_path / "pids")
    controller.send_signal(signal.SIGSTOP)
    wait_until(lambda: not any(map(alive, pids)))
    assert (tmp_path / "cleaned").exists()
    controller.send_signal(signal.SIGCONT)
    assert "the controller fell silent" in controller.communicate(timeout=5)[0]


def test_low_soft_limit_on_open_files_is_raised(start_sshd, start_controller):
    controller = start_controller(start_sshd(16, config="MaxStartups 100"), Batch(), limits="ulimit -Sn 14")
    assert controller.communicate(timeout=30)[0] == "answered\n"


def test_low_hard_limit_on_open_files_is_named(sshd, start_controller):
    said = start_controller(sshd, Batch(), limits="ulimit -n 64").communicate(timeout=30)[0]
    assert "hard limit of 64 open files" in said
    assert sshd.logins() == 0
