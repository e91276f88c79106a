"""A command's processes: starting them, what /proc tells of them, and ending them."""

import os
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from subprocess import DEVNULL, PIPE

from railcheck.remote.runner import ROOTS, Json, encode, settings

HOST_PATH = ["/usr/local/bin", "/usr/bin", "/bin"]
KILL_WAIT_S = 2  # A process stuck in a driver outlives SIGKILL, and must not hold up the rest.


class Unstartable(Exception):
    """Its argument is the command's `problem`."""


def uses_sudo(command: Json) -> bool:
    return bool(command["sudo"]) and os.geteuid() != 0


def find_program(name: str, path: str, as_root: bool = False) -> "bytes | None":
    for folder in [""] if "/" in name else path.split(":"):
        candidate = encode(os.path.join(folder, name))
        if (as_root or os.access(candidate, os.X_OK)) and os.path.isfile(candidate):
            # On a dead mount this stops one thread, where the Popen of some Pythons would stop them all.
            with suppress(OSError):
                os.close(os.open(candidate, os.O_RDONLY))
            return os.path.abspath(candidate)
    return None


def on_the_host(command: Json) -> "list[str] | None":
    """From a pod. None for a command of the image's, and for a program that only the image has."""
    name, *arguments = command["argv"]
    folders = [""] if "/" in name else os.environ["PATH"].split(":") + HOST_PATH
    roots = os.environ.get(ROOTS, "") if command["place"] in (None, "host") else ""
    for root in filter(None, roots.split(":")):
        for path in (os.path.join(folder, name) for folder in folders):
            if os.path.lexists(encode(root + path)):  # An absolute link leads elsewhere from here.
                return ["chroot", root, path, *arguments]
    return None


def full_argv(command: Json) -> "list[bytes]":
    name, *arguments = on_the_host(command) or command["argv"]
    program = find_program(name, command["env"].get("PATH", os.environ["PATH"]), uses_sudo(command))
    if not program:
        raise Unstartable("missing")
    argv = [program, *map(encode, arguments)]
    if not uses_sudo(command):
        return argv
    sudo = find_program("sudo", os.environ["PATH"])
    if not sudo:
        raise Unstartable("no-sudo")
    # sudo drops variables. Without any, the program is named directly, so narrow sudoers rules match.
    added = [encode(f"{key}={value}") for key, value in command["env"].items()]
    return [sudo, b"-n", b"--", *([b"env", *added] if added else []), *argv]


def bind_this_thread(cpus: str) -> None:
    spans = [part.split("-") for part in cpus.split(",")]
    try:
        os.sched_setaffinity(0, {cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)})
    except OSError:
        raise OSError(f"this login may not use CPUs {cpus}") from None


class Family:
    """A command, which leads a new session, and its descendants. No other process is ever signalled."""

    def __init__(self, argv: "list[bytes]", command: Json) -> None:
        env = {**os.environb, **{encode(key): encode(value) for key, value in command["env"].items()}}
        stdin = PIPE if command["stdin"] else DEVNULL
        if command["cpus"]:
            bind_this_thread(command["cpus"])  # The child inherits that.
        self.leader = subprocess.Popen(
            argv, env=env, stdin=stdin, stdout=PIPE, stderr=PIPE, start_new_session=True
        )
        if command["cpus"]:
            os.sched_setaffinity(0, os.sched_getaffinity(os.getpid()))
        self.sessions = {self.leader.pid}

    def leader_ended(self) -> bool:
        # Not `poll`: the leader is reaped last, so that no stranger can be given its id while we use it.
        return os.waitid(os.P_PID, self.leader.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def holds_any(self, sockets: "set[str]") -> bool:
        for pid in session_members({self.leader.pid}):
            folder = f"/proc/{pid}/fd"
            try:
                if any(os.readlink(f"{folder}/{name}") in sockets for name in os.listdir(folder)):
                    return True
            except PermissionError:
                return True  # Root's files are hidden from us, but the port was free when this process began.
            except OSError:
                continue
        return False

    def members(self) -> "set[int]":
        if self.leader_ended() and session_members(self.sessions) <= {self.leader.pid}:
            return set()  # The usual case, settled without reading every process's state.
        table = live_processes()
        found: "set[int]" = set()
        fresh = {pid for pid, (_, session) in table.items() if session in self.sessions}
        while fresh:
            found |= fresh
            fresh = {pid for pid, (parent, _) in table.items() if parent in fresh} - found
        # Remember sessions that descendants began, since the link to them dies with their parents.
        self.sessions = {self.leader.pid} | {table[pid][1] for pid in found}
        return found

    def end(self, pause: "Callable[[], object]") -> "int | None":
        """Returns the leader's exit code, as a shell gives it.

        SIGTERM comes first, so that mpirun and srun can end their ranks on other nodes.
        """
        for number, wait_s in (signal.SIGTERM, settings["grace_s"]), (signal.SIGKILL, KILL_WAIT_S):
            members = self.members()
            if not members:
                break
            send_signal(members, number)
            until = time.monotonic() + wait_s
            while self.members() and time.monotonic() < until:
                pause()
        code = self.leader.poll()
        return 128 - code if code and code < 0 else code


def process_ids() -> "list[int]":
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def session_members(sessions: "set[int]") -> "set[int]":
    members = set()
    for pid in process_ids():
        with suppress(OSError):
            if os.getsid(pid) in sessions:
                members.add(pid)
    return members


def live_processes() -> "dict[int, tuple[int, int]]":
    """The parent and the session of each process that is not a zombie."""
    table = {}
    for pid in process_ids():
        with suppress(OSError, ValueError), open(f"/proc/{pid}/stat", "rb") as stat:
            state, parent, _, session = stat.read().rpartition(b")")[2].split()[:4]
            if state != b"Z":
                table[pid] = int(parent), int(session)
    return table


def listeners() -> "dict[int, set[str]]":
    """The listening sockets of each TCP port, named as in /proc/PID/fd."""
    ports: "dict[int, set[str]]" = {}
    for table in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6")):
        with open(table) as lines:
            for fields in map(str.split, lines):
                if fields[3] == "0A":
                    ports.setdefault(int(fields[1][-4:], 16), set()).add(f"socket:[{fields[9]}]")
    return ports


def send_signal(pids: "set[int]", number: signal.Signals) -> None:
    roots = []
    for pid in sorted(pids):
        try:
            os.kill(pid, number)
        except PermissionError:
            roots.append(str(pid))
        except ProcessLookupError:
            continue
    if roots:
        with suppress(OSError):
            argv = ["sudo", "-n", "--", "kill", "-s", number.name[len("SIG") :], *roots]
            subprocess.Popen(argv, stdin=DEVNULL, stdout=DEVNULL)
