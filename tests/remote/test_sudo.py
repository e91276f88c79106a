"""A login that is not root, with a stand-in for sudo."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from support.machine import require
from support.processes import alive, run, shell, write_script

from railcheck.remote.pipes import CommandTransport
from railcheck.remote.protocol import Command
from railcheck.remote.settings import Target

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
# The capability lets the stand-in become another user, whose processes the runner cannot signal.
AS_NOBODY = ["setpriv", "--reuid=65534", "--inh-caps=+setuid", "--ambient-caps=+setuid"]
SUDO = '[ "$1 $2" = "-n --" ] || exit 99; shift 2; exec {} env -i PATH=/usr/bin:/bin "$@"'


@pytest.fixture
def tools(stack):
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    folder.chmod(0o755)
    for name in "sh", "env", "python3", "setpriv", "sleep":
        program = shutil.which(name, path=os.defpath)
        require(program, f"{name} is not in {os.defpath}")
        (folder / name).symlink_to(program)
    return folder


@pytest.fixture
def cluster(connect, tools):
    login = [*(AS_NOBODY if os.geteuid() == 0 else []), "env", f"PATH={tools}"]
    return connect([Target("node1", "localhost")], CommandTransport(login))


def test_program_is_found_on_our_path_and_keeps_its_variables(cluster, tools):
    write_script(tools / "sudo", SUDO.format(""))
    write_script(tools / "tool", 'echo "$GIVEN $PATH"')
    output = run(cluster, Command(("tool",), sudo=True, env={"GIVEN": "a b"}))
    assert (output.stdout, output.command_line) == ("a b /usr/bin:/bin\n", "sudo tool")
    assert run(cluster, Command(("no-such-tool",), sudo=True)).problem == "missing"


def test_sudo_absent(cluster):
    assert run(cluster, shell("true", sudo=True)).problem == "no-sudo"


@pytest.mark.parametrize(
    ("said", "exit_code", "problem"),
    [
        ("sudo: a password is required", None, "no-sudo"),
        ("Sorry, user ops is not allowed to execute /bin/sh as root on gpu01.", None, "no-sudo"),
        ("sudo: unable to resolve host gpu01", 1, None),
    ],
)
def test_refusal_is_told_from_a_failing_command(cluster, tools, said, exit_code, problem):
    write_script(tools / "sudo", f"echo '{said}' >&2; exit 1")
    output = run(cluster, shell("true", sudo=True))
    assert (output.exit_code, output.problem) == (exit_code, problem)


@as_root
def test_processes_of_another_user_are_ended_through_sudo(cluster, tools):
    write_script(tools / "sudo", SUDO.format("setpriv --reuid=65533"))
    output = run(cluster, shell("sleep 60 & echo $$ $!; wait", sudo=True, timeout_s=0.5))
    assert output.problem == "timeout"
    assert [alive(pid) for pid in output.stdout.split()] == [False, False]


@as_root
def test_root_needs_no_sudo(connect, tools):
    cluster = connect([Target("node1", "localhost")], CommandTransport(["env", f"PATH={tools}"]))
    assert run(cluster, shell("true", sudo=True)).ok
