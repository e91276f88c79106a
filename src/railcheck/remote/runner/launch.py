"""Starting a command in a session of its own."""

import os

from railcheck.remote.runner.basics import TYPE_CHECKING, signal
from railcheck.remote.runner.programs import resolve

if TYPE_CHECKING:
    from railcheck.remote.runner.basics import Json

CANNOT_START = 126  # As in a shell.
IGNORED_BY_PYTHON = signal.SIGPIPE, signal.SIGXFSZ


def cannot_start(error: Exception) -> bytes:
    return f"railcheck: cannot start the command: {error}\n".encode("utf-8", "replace")


def launch(command: "Json", streams: "list[int]") -> int:
    """`streams` become its standard input, output and error. Returns its process id."""
    argv = [word.encode("utf-8", "surrogateescape") for word in resolve(command)]
    env = {**os.environb, **{key.encode(): value.encode() for key, value in command["env"].items()}}
    ours = os.sched_getaffinity(0) if command["cpus"] else None
    try:
        if ours:
            bind_this_thread(command["cpus"])  # The child inherits that.
        moves = [(os.POSIX_SPAWN_DUP2, stream, number) for number, stream in enumerate(streams)]
        return os.posix_spawn(
            argv[0], argv, env, file_actions=moves, setsid=True, setsigdef=IGNORED_BY_PYTHON
        )
    except (AttributeError, NotImplementedError):  # Before Python 3.8, or glibc 2.26.
        return fork_and_execute(argv, env, streams)
    finally:
        if ours:
            os.sched_setaffinity(0, ours)


def bind_this_thread(cpus: str) -> None:
    spans = [part.split("-") for part in cpus.split(",")]
    try:
        os.sched_setaffinity(0, {cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)})
    except OSError:
        raise OSError(f"this login may not use CPUs {cpus}") from None


def fork_and_execute(argv: "list[bytes]", env: "dict[bytes, bytes]", streams: "list[int]") -> int:
    pid = os.fork()
    if pid:
        return pid
    try:
        for number in (*IGNORED_BY_PYTHON, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        os.setsid()
        for target, stream in enumerate(streams):
            os.dup2(stream, target)
        os.execve(argv[0], argv, env)
    except (OSError, ValueError) as error:
        os.write(2, cannot_start(error))
    finally:
        os._exit(CANNOT_START)
