"""One run of one command, from its start until nothing of it is left."""

import binascii
import time

from railcheck.remote.runner.basics import POLL_S, TYPE_CHECKING, decode, settings
from railcheck.remote.runner.launch import CANNOT_START, cannot_start, launch
from railcheck.remote.runner.loop import sleep
from railcheck.remote.runner.processes import Family, holds_socket, send_signal, session_members
from railcheck.remote.runner.programs import Unstartable, sudo_refused, uses_sudo
from railcheck.remote.runner.streams import Capture, Pipes

if TYPE_CHECKING:
    from railcheck.remote.runner.basics import Json
    from railcheck.remote.runner.loop import Loop, Task

KILL_WAIT_S = 2  # A process stuck in a driver outlives SIGKILL, and must not hold up the rest.


class Job:
    def __init__(self, command: "Json", captures: "tuple[Capture, Capture] | None" = None) -> None:
        self.command = command
        self.stdout, self.stderr = captures or (Capture(), Capture(command["thin"]))
        self.problem: "str | None" = None
        self.exit_code: "int | None" = None
        self.family: "Family | None" = None
        self.ended = False
        self.started = time.time()
        self.began = time.monotonic()
        self.duration_s = 0.0

    def stop(self, problem: str = "stopped") -> None:
        if not self.ended:
            self.problem = self.problem or problem

    def listens(self, ports: "dict[int, set[str]]") -> bool:
        if self.family is None:
            return False
        if self.command["listens_on"] is None:
            return True
        sockets = ports.get(self.command["listens_on"], set())
        return bool(sockets) and any(
            holds_socket(pid, sockets) for pid in session_members({self.family.leader})
        )

    def output(self) -> "Json":
        stdout = self.stdout.data()
        return {
            "argv": self.command["argv"],
            "sudo": self.command["sudo"],
            "exit_code": None if self.problem else self.exit_code,
            "problem": self.problem,
            "stdout": decode(
                binascii.b2a_base64(stdout, newline=False) if self.command["base64"] else stdout
            ),
            "stderr": decode(self.stderr.data()),
            "started": self.started,
            "duration_s": self.duration_s,
        }

    def run(self, loop: "Loop") -> "Task":
        pipes = Pipes(loop, self.command["stdin"].encode())
        if not self.problem:
            self.start(pipes)
        if self.family:
            yield from self.watch(self.family, pipes)
            yield from end_family(self.family)
            self.exit_code = self.family.reap()
        pipes.drain()
        if self.flooded():
            self.stop("flood")
        if self.exit_code == 1 and uses_sudo(self.command) and sudo_refused(decode(self.stderr.data())):
            self.problem = "no-sudo"
        self.duration_s = time.monotonic() - self.began
        self.ended = True

    def start(self, pipes: Pipes) -> None:
        try:
            pipes.open(self.stdout, self.stderr)
            self.family = Family(launch(self.command, pipes.theirs))
        except Unstartable as error:
            self.stop(str(error))
        except (OSError, ValueError) as error:
            self.stderr.add(cannot_start(error))
            self.exit_code = CANNOT_START
        pipes.close_theirs()

    def watch(self, family: Family, pipes: Pipes) -> "Task":
        nap_s = 0.0005
        while not (self.problem or self.flooded() or family.leader_ended()):
            if time.monotonic() > self.began + self.command["timeout_s"]:
                self.stop("timeout")
            elif pipes.ours:
                yield POLL_S
            else:  # The exit is then usually a moment away.
                nap_s = min(2 * nap_s, POLL_S)
                yield nap_s

    def flooded(self) -> bool:
        return self.stdout.flooded() or self.stderr.flooded()


def end_family(family: Family) -> "Task":
    """SIGTERM comes first, so that mpirun and srun can end their ranks on other nodes."""
    for signal_name, wait_s in ("TERM", settings["grace_s"]), ("KILL", KILL_WAIT_S):
        members = family.members()
        if not members:
            return
        send_signal(members, signal_name)
        until = time.monotonic() + wait_s
        while family.members() and time.monotonic() < until:
            yield from sleep(POLL_S)
