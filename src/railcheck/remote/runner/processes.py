"""What /proc tells of a command's processes, and signalling them."""

import os

from railcheck.remote.runner.basics import signal
from railcheck.remote.runner.files import read_file
from railcheck.remote.runner.programs import find_program


def session_members(sessions: "set[int]") -> "list[int]":
    members = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        try:
            if os.getsid(pid) in sessions:
                members.append(pid)
        except OSError:
            continue
    return members


def live_processes() -> "dict[int, tuple[int, int]]":
    """The parent and the session of each process that is not a zombie."""
    table = {}
    for name in filter(bytes.isdigit, os.listdir(b"/proc")):
        try:
            state, parent, _, session = read_file(b"/proc/%s/stat" % name).rpartition(b")")[2].split()[:4]
        except (OSError, ValueError):
            continue
        if state != b"Z":
            table[int(name)] = int(parent), int(session)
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


def holds_socket(pid: int, sockets: "set[str]") -> bool:
    try:
        return any(os.readlink(f"/proc/{pid}/fd/{fd}") in sockets for fd in os.listdir(f"/proc/{pid}/fd"))
    except PermissionError:
        return True  # Root's files are hidden from us, but the port was free when this process began.
    except OSError:
        return False


class Family:
    """A command, which leads a new session, and its descendants. No other process is ever signalled."""

    def __init__(self, leader: int) -> None:
        self.leader = leader
        self.sessions = {leader}

    def leader_ended(self) -> bool:
        # The leader is reaped last, so that no stranger can be given its id while we use it.
        return os.waitid(os.P_PID, self.leader, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def members(self) -> "list[int]":
        if self.leader_ended() and set(session_members(self.sessions)) <= {self.leader}:
            return []  # The usual case, settled without reading every process's state.
        table = live_processes()
        found: "set[int]" = set()
        fresh = {pid for pid, (_, session) in table.items() if session in self.sessions or pid == self.leader}
        while fresh:
            found |= fresh
            fresh = {pid for pid, (parent, _) in table.items() if parent in fresh} - found
        # Remember sessions that descendants began, since the link to them dies with their parents.
        self.sessions = {self.leader} | {table[pid][1] for pid in found}
        self.sessions.discard(os.getsid(0))
        return sorted(found)

    def reap(self) -> "int | None":
        """The leader's exit code as a shell gives it, if it has ended."""
        pid, status = os.waitpid(self.leader, os.WNOHANG)
        if not pid:
            return None
        return 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def send_signal(pids: "list[int]", name: str) -> None:
    roots = []
    for pid in pids:
        try:
            os.kill(pid, getattr(signal, "SIG" + name))
        except PermissionError:
            roots.append(str(pid))
        except ProcessLookupError:
            continue
    if roots and find_program("sudo", os.environ["PATH"]):
        import subprocess

        argv = ["sudo", "-n", "--", "kill", "-s", name, *roots]
        subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
