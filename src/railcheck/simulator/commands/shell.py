"""The shell, and the small programs that wrap or accompany the real work."""

import re
import shlex
from dataclasses import replace
from itertools import dropwhile

from railcheck.simulator.commands import bug_report
from railcheck.simulator.commands.call import Call, Later, Result, failure
from railcheck.simulator.commands.options import Options
from railcheck.simulator.commands.slurm import slurmd_limits

_NOT_FOUND = 127
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_UNSET = re.compile(r"-u\w")
"""A simulated login has no variables to remove."""
_SSH_OPTIONS = Options("-o= -p= -l= -i= -F= -J= -q -n -T -x", exit_code=255)
_EXEC_ARGUMENTS = 'exec "$@"'


def split_assignments(words: tuple[str, ...]) -> tuple[dict[str, str], tuple[str, ...]]:
    """`env`'s arguments, as its variables and the command."""
    count = next((n for n, word in enumerate(words) if not _ASSIGNMENT.match(word)), len(words))
    return dict(word.split("=", 1) for word in words[:count]), words[count:]


def unwrap(argv: tuple[str, ...]) -> tuple[dict[str, str], tuple[str, ...]]:
    """The program behind `env` and `sh -c '...; exec "$@"'`, and the variables that `env` gives it."""
    variables: dict[str, str] = {}
    while argv[1:]:
        if argv[0] == "env":
            assigned, argv = split_assignments(tuple(dropwhile(_UNSET.match, argv[1:])))
            variables |= assigned
        elif argv[:2] == ("sh", "-c") and argv[4:] and argv[2].endswith(_EXEC_ARGUMENTS):
            argv = argv[4 + argv[2].count("shift;") :]
        else:
            break
    return variables, argv


def wrapper(call: Call) -> Result | Later:
    """`env` and `sh -c`. A script is one command, ends by running its arguments, or fetches a bug report."""
    variables, argv = unwrap(call.argv)
    if argv[:2] == ("sh", "-c") and "slurmd)/limits" in argv[-1]:
        return slurmd_limits(call)
    if argv[:2] == ("sh", "-c") and argv[2:]:
        argv = (bug_report.PROGRAM,) if bug_report.PROGRAM in argv[2] else tuple(shlex.split(argv[2]))
    if not argv or argv == call.argv:
        return Result()
    child = replace(call, argv=argv, env={**call.env, **variables}).start()
    if call.program == "env":
        return child or failure(f"env: '{argv[0]}': No such file or directory", _NOT_FOUND)
    return child or failure(f"sh: 1: exec: {argv[0]}: not found", _NOT_FOUND)


def true(call: Call) -> Result:
    return Result()


def hostname(call: Call) -> Result:
    return Result(call.node.hostname + "\n")


def ssh(call: Call) -> Result:
    _, (host, *command) = _SSH_OPTIONS.split(call.argv, stop_at_word=True)
    host = host.rpartition("@")[2]
    peer = call.model.resolve(host)
    if peer is None:
        return failure(f"ssh: Could not resolve hostname {host}: Name or service not known", 255)
    if not peer.alive:
        return failure(f"ssh: connect to host {host} port 22: Connection timed out", 255)
    if not (call.node.peer_ssh_works and peer.peer_ssh_works):
        return failure(f"{peer.user}@{host}: Permission denied (publickey).", 255)
    return call.spawn(("sh", "-c", " ".join(command)), node=peer, env={}) or Result()
