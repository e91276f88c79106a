"""A shell in Linux namespaces of its own. It ends, with all in it, when the process that made it does."""

import ctypes
import os
import subprocess
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from support.processes import alive

CLONE_NEWNET = 0x40000000
ADMIN_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


@cache
def possible():
    probe = "unshare --mount --net --pid --fork --mount-proc ip link add type veth"
    done = subprocess.run(probe, shell=True, capture_output=True, env={"PATH": ADMIN_PATH})
    return os.geteuid() == 0 and done.returncode == 0


class Namespaces:
    def __init__(self, *flags):
        self._process = subprocess.Popen(
            ["unshare", "--mount", "--net", *flags, "sh", "-e"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"PATH": ADMIN_PATH},
            text=True,
            start_new_session=True,
        )
        self.pid = self._process.pid
        self.shell("true")

    def shell(self, script):
        print(f"{{ {script}\n}} </dev/null >&2; echo", file=self._process.stdin, flush=True)
        assert self._process.stdout.readline(), f"failed: {script}"

    def seen_from_outside(self, path):
        return Path(f"/proc/{self.pid}/root{path}")

    def processes(self):
        """Names by process id, of all that lives in the PID namespace."""
        ours, names = os.readlink(f"/proc/{self.pid}/ns/pid_for_children"), {}
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with suppress(OSError):
                if os.readlink(f"/proc/{pid}/ns/pid") == ours and alive(pid):
                    names[pid] = Path(f"/proc/{pid}/comm").read_text().strip()
        return names

    @contextmanager
    def network(self):
        """Move this thread, and so the threads and processes that it starts, into the network namespace."""
        with open("/proc/thread-self/ns/net") as home, open(f"/proc/{self.pid}/ns/net") as inside:
            _enter(inside)
            try:
                yield
            finally:
                _enter(home)

    def close(self):
        self._process.stdin.close()
        self._process.stdout.close()
        self._process.wait()


def _enter(namespace):
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "setns")
