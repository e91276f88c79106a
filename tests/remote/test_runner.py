"""Each field of Batch and Command, on the oldest Python that nodes may have, the present one and arm64's."""

import base64
import fcntl
import os
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.machine import free_port, require
from support.processes import alive, read_pids, run, shell, write_script
from support.pythons import python36, python_arm64

from railcheck.remote.pipes import LocalTransport
from railcheck.remote.protocol import MAX_OUTPUT_BYTES, Batch, Command
from railcheck.remote.settings import Periods, Target

ONE_SHOT_SERVER = """
import socket, sys, time
time.sleep(0.2)
print(socket.create_server(("127.0.0.1", int(sys.argv[1]))).accept()[0].recv(99).decode())
"""


@pytest.fixture(params=["3.6", "current", "arm64"])
def python(request):
    python = {"3.6": python36(), "current": sys.executable, "arm64": python_arm64()}[request.param]
    require(python, "no python3.6 on PATH or in pyenv, or none from .ci/arm64-python")
    return python


@pytest.fixture
def cluster(connect, python, tmp_path):
    return connect([Target("node1", "localhost")], LocalTransport(python), path=[str(tmp_path)])


def ask(cluster, **fields):
    return cluster.exchange({"node1": Batch(**fields)})["node1"]


def server(port):
    # Behind a shell, so that the listener belongs to a child of the command.
    argv = ("sh", "-c", '"$@"; exit $?', "sh", sys.executable, "-c", ONE_SHOT_SERVER, str(port))
    return Command(argv, listens_on=port)


def test_reads_and_links(cluster, tmp_path):
    (tmp_path / "a").write_text("one\ntwo\n\n")
    (tmp_path / "é").write_bytes(b"\xff!")
    (tmp_path / "empty").touch()
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/link").symlink_to("../a")
    reply = ask(
        cluster, reads=(f"{tmp_path}/*", "/absent", "/dev/zero"), links=(f"{tmp_path}/f*/*", "/absent")
    )
    assert reply.files == {f"{tmp_path}/a": "one\ntwo\n", f"{tmp_path}/é": "\ufffd!", f"{tmp_path}/empty": ""}
    assert reply.links == {f"{tmp_path}/folder/link": f"{tmp_path}/a"}


def test_an_escaped_wildcard_matches_only_itself(cluster, tmp_path):
    for name in "a*", "ab", ".hidden":
        (tmp_path / name).write_text(name)
    assert list(ask(cluster, reads=(f"{tmp_path}/a[*]",)).files.values()) == ["a*"]
    assert list(ask(cluster, reads=(f"{tmp_path}/*",)).files.values()) == ["a*", "ab"]


def test_reads_that_block_are_left_out(cluster, tmp_path):
    for number in range(20):
        os.mkfifo(tmp_path / f"blocks{number}")
    (tmp_path / "last").write_text("read\n")
    assert ask(cluster, reads=(f"{tmp_path}/*",)).files == {f"{tmp_path}/last": "read"}


def test_command_gets_its_arguments_environment_and_input(cluster):
    script = 'echo "$1|$GIVEN|$LC_ALL"; cat; printf "bad \\377" >&2; exit 3'
    argv = ("sh", "-c", script, "sh", "é; $(id) '")
    output = run(cluster, Command(argv, env={"GIVEN": "a ü"}, stdin="x" * 300_000))
    assert output.stdout == "é; $(id) '|a ü|C\n" + "x" * 300_000
    assert (output.argv, output.exit_code, output.problem, output.stderr) == (argv, 3, None, "bad \ufffd")
    assert output.started == pytest.approx(time.time(), abs=10)


def test_path_comes_first_and_sbin_last(cluster, tmp_path):
    write_script(tmp_path / "uname", 'echo "$PATH"')
    folders = run(cluster, Command(("uname",))).stdout.strip().split(":")
    assert (folders[0], folders[-1]) == (str(tmp_path), "/sbin")


def test_missing_program(cluster):
    output = run(cluster, Command(("no-such-tool",)))
    assert (output.exit_code, output.problem) == (None, "missing")


def test_program_that_cannot_be_executed(cluster, tmp_path):
    (tmp_path / "garbled").write_bytes(b"\0\1")
    (tmp_path / "garbled").chmod(0o755)
    output = run(cluster, Command(("garbled",)))
    assert output.exit_code == 126
    assert "Exec format error" in output.stderr


@contextmanager
def blocking(path):
    """Like a dead network mount, a lease makes everyone else's `open` wait."""
    with path.open() as file:
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGWINCH)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        yield Command((file.name,))


def test_program_whose_file_blocks_holds_up_no_other_and_never_starts(connect, python, tmp_path):
    periods = Periods(heartbeat_s=0.2, silence_s=2)
    cluster = connect([Target("node1", "localhost")], LocalTransport(python), periods=periods)
    with blocking(write_script(tmp_path / "stuck", f": > {tmp_path}/started")) as stuck:
        outputs = ask(cluster, run={"stuck": stuck, "other": shell("true")}).outputs
    assert (outputs["stuck"].problem, outputs["other"].exit_code) == ("timeout", 0)
    assert run(cluster, shell(f"sleep 0.3; test ! -e {tmp_path}/started")).ok


def test_program_whose_file_blocks_does_not_hold_up_the_clean_up(cluster, stack, tmp_path):
    stuck = stack.enter_context(blocking(write_script(tmp_path / "stuck", "true")))
    commands = {"stuck": stuck, "other": shell(f"echo $$ > {tmp_path}/pid")}
    stack.enter_context(ThreadPoolExecutor()).submit(ask, cluster, run=commands)
    read_pids(tmp_path / "pid")
    began = time.monotonic()
    cluster.close()
    assert time.monotonic() - began < Periods().silence_s / 2


def test_a_failure_of_the_runner_costs_the_node_and_gives_no_output(cluster):
    for_ever = Command(("sleep", "60"), timeout_s=None)
    assert "The runner on the node failed (TypeError" in ask(cluster, run={"it": for_ever}).message


def test_input_that_is_never_read_is_dropped(cluster):
    assert run(cluster, shell("true", stdin="x" * 300_000)).ok
    assert run(cluster, shell("true")).ok


def test_output_is_still_read_while_a_command_ends(cluster):
    script = "trap 'head -c 300000 /dev/zero; exit' TERM; sleep 60 & wait"
    assert len(run(cluster, shell(script, timeout_s=0.5)).stdout) == 300_000


def test_commands_get_the_signals_that_python_ignores(cluster):
    assert run(cluster, shell("kill -PIPE $$")).exit_code == 128 + signal.SIGPIPE


def test_crash_is_reported_as_in_a_shell(cluster):
    assert run(cluster, shell("kill -SEGV $$")).exit_code == 139


def test_cpus(cluster):
    cpu = max(os.sched_getaffinity(0))
    status = Command(("grep", "Cpus_allowed_list", "/proc/self/status"), cpus=f"{cpu}-{cpu}")
    assert run(cluster, status).stdout.split()[1] == str(cpu)
    unbound = run(cluster, Command(status.argv)).stdout
    assert unbound
    assert unbound in Path("/proc/self/status").read_text()
    refused = run(cluster, Command(("true",), cpus="9000"))
    assert refused.exit_code == 126
    assert "CPUs 9000" in refused.stderr


def test_base64(cluster):
    assert base64.b64decode(run(cluster, shell(r"printf '\0\377\n'", base64=True)).stdout) == b"\0\xff\n"


def test_timeout_ends_children_in_other_sessions_and_those_that_ignore_sigterm(cluster, tmp_path):
    script = f"echo begun; trap '' TERM; setsid sleep 60 & echo $$ $! > {tmp_path}/pids; wait"
    output = run(cluster, shell(script, timeout_s=0.3))
    assert (output.exit_code, output.problem, output.stdout) == (None, "timeout", "begun\n")
    assert not any(map(alive, read_pids(tmp_path / "pids")))


def test_sigterm_comes_first(cluster):
    output = run(cluster, shell("trap 'echo ranks ended; exit' TERM; sleep 60 & wait", timeout_s=0.2))
    assert output.stdout == "ranks ended\n"


def test_child_left_behind_is_ended_and_not_waited_for(cluster):
    output = run(cluster, shell("sleep 60 & echo $!"))
    assert output.ok
    assert not alive(int(output.stdout))


def test_flood(cluster):
    output = run(cluster, Command(("yes",)))
    assert (output.exit_code, output.problem) == (None, "flood")
    assert output.stdout.startswith("y\ny\n")


def test_thinning_applies_before_the_limit(cluster):
    line = "via IB/1 " + "x" * 990
    script = f"(yes '{line}' | head -n {MAX_OUTPUT_BYTES // 900}; printf 'via IB/2\nsame\nsame\nend') >&2"
    output = run(cluster, shell(script, thin=r"via (\w+)/(\d)"))
    assert (output.problem, output.stderr) == (None, f"{line}\nvia IB/2\nsame\nsame\nend")


def test_commands_run_at_once_but_a_queue_runs_in_order(cluster, tmp_path):
    os.mkfifo(tmp_path / "meet")
    commands = {
        "reader": shell(f"cat {tmp_path}/meet", timeout_s=5),
        "writer": shell(f"echo met > {tmp_path}/meet", timeout_s=5),
        "z": shell(f"sleep 0.1; echo first > {tmp_path}/file", queue="q"),
        "a": shell(f"cat {tmp_path}/file", queue="q"),
    }
    outputs = ask(cluster, run=commands).outputs
    assert (outputs["reader"].stdout, outputs["a"].stdout) == ("met\n", "first\n")


def test_a_delay_is_not_taken_from_the_time_limit(cluster):
    outputs = ask(
        cluster, run={"now": Command(("true",)), "late": Command(("true",), 0.5, delay_s=1)}
    ).outputs
    assert outputs["late"].ok
    assert outputs["late"].started - outputs["now"].started == pytest.approx(1, abs=0.3)


def test_a_command_that_is_left_outlives_the_servers_until_it_is_joined(cluster, tmp_path):
    waits = Command(("sh", "-c", f"until [ -e {tmp_path}/go ]; do sleep 0.05; done; echo went"))
    assert ask(cluster, leave={"soak": waits}).outputs == {}
    assert list(ask(cluster, run={"go": Command(("touch", f"{tmp_path}/go"))}, collect_s=0).outputs) == ["go"]
    assert ask(cluster, join=True).outputs["soak"].stdout == "went\n"


def test_closing_ends_what_was_left_and_starts_nothing_that_was_delayed(cluster, tmp_path):
    left = Command(("sh", "-c", f"echo $$ > {tmp_path}/pid; exec sleep 60"), 60)
    ask(cluster, leave={"left": left, "late": Command(("touch", f"{tmp_path}/late"), delay_s=2)})
    [pid] = read_pids(tmp_path / "pid")
    cluster.close()
    time.sleep(2)
    assert not alive(pid)
    assert not (tmp_path / "late").exists()


def test_repeats_until_the_others_end(cluster):
    samples = ask(cluster, run={"load": shell("sleep 0.5"), "it": shell("echo x", every_s=0.1)}).outputs["it"]
    assert samples.ok
    assert 2 <= samples.stdout.count("x\n") <= samples.duration_s / 0.1 + 1
    assert run(cluster, shell("echo once", every_s=5)).stdout == "once\n"


def test_server_is_ready_without_its_one_connection_being_used(cluster):
    port = free_port()
    assert ask(cluster, serve={"server": server(port), "idle": shell("sleep 60")}).outputs == {}
    with socket.create_connection(("127.0.0.1", port)) as client:
        client.sendall(b"hello")
    outputs = ask(cluster, collect_s=0.5).outputs
    assert (outputs["server"].exit_code, outputs["server"].stdout) == (0, "hello\n")
    assert (outputs["idle"].exit_code, outputs["idle"].problem) == (None, "stopped")
    assert ask(cluster, collect_s=0).outputs == {}


def test_leftover_server_on_the_port_is_left_alone(cluster, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as leftover:
        ours = shell(f"touch {tmp_path}/started", listens_on=leftover.getsockname()[1])
        assert ask(cluster, serve={"it": ours}).outputs["it"].problem == "port-in-use"
        leftover.setblocking(False)
        with pytest.raises(BlockingIOError):
            leftover.accept()
    assert not (tmp_path / "started").exists()


def test_servers_that_do_not_listen_are_reported(cluster):
    port = free_port()
    servers = {
        "listens": server(port),
        "same port": shell("sleep 60", listens_on=port, timeout_s=0.7),
        "fails": shell("echo no device >&2; exit 1", listens_on=free_port()),
    }
    outputs = ask(cluster, serve=servers).outputs
    assert {key: (output.exit_code, output.problem) for key, output in outputs.items()} == {
        "same port": (None, "timeout"),
        "fails": (1, None),
    }


def test_clean_up_runs_after_the_processes_have_ended(cluster, tmp_path):
    on_close = {
        "kept": shell(f"test -e /proc/$(cat {tmp_path}/pid) || touch {tmp_path}/kept"),
        "withdrawn": shell(f"touch {tmp_path}/withdrawn"),
    }
    ask(cluster, on_close=on_close, serve={"it": shell(f"echo $$ > {tmp_path}/pid; exec sleep 60")})
    read_pids(tmp_path / "pid")
    ask(cluster, on_close={"withdrawn": None})
    cluster.close()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["kept", "pid"]
    assert ask(cluster).cause == "node-unreachable"
