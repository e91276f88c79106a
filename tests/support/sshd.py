"""Real OpenSSH servers on loopback addresses, for tests and benchmarks.

with Sshd(folder, nodes=4, path=[stand_ins]) as sshd:
    cluster = RemoteCluster(sshd.targets, SshTransport(sshd.options()), run_id="test")
"""

import getpass
import os
import shlex
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

from railcheck.remote.settings import SshOptions, Target
from support.machine import free_port, require, wait_until

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin:/usr/local/sbin")
ADDRESSES_PER_DAEMON = 16  # OpenSSH's limit.


def make_key(path, kind="ed25519", passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-f", path], check=True)
    return path


def public_key(path):
    return " ".join(Path(f"{path}.pub").read_text().split()[:2])


class Sshd:
    """Nodes `node1`, `node2`, ... at 127.0.1.1, 127.0.1.2, ..., all on one port and with one host key.

    A command learns which node it is on from the third word of $SSH_CONNECTION.
    `path` goes in front of the nodes' PATH, and `env` into their environment. `profile` is shell code
    that runs at each login. `config` holds further lines of sshd_config. `key` is an existing login key.
    """

    def __init__(self, folder, nodes=1, *, path=(), env=None, profile="", config="", key=None):
        require(SSHD, "sshd is not installed (package openssh-server)")
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.user = getpass.getuser()
        self.port = free_port()
        self.addresses = [f"127.0.{1 + index // 250}.{1 + index % 250}" for index in range(nodes)]
        self.targets = [
            Target(f"node{number}", address, port=self.port)
            for number, address in enumerate(self.addresses, 1)
        ]
        self.key = key or make_key(self.folder / "key")
        self.host_key = make_key(self.folder / "host_key")
        host_key = public_key(self.host_key)
        self.known_hosts = self._write(
            "known_hosts", "".join(f"[{address}]:{self.port} {host_key}\n" for address in self.addresses)
        )
        self.ssh_config = self._write("ssh_config", "")
        self.log = self._write("log", "")
        self.env = {
            "HOME": self.folder,  # Keeps the user's own shell profile out.
            "PATH": ":".join(map(str, [*path, Path(sys.executable).parent, "/usr/bin", "/bin"])),
            "RAILCHECK_LOCK": f"railcheck-test-{uuid.uuid4()}",
            **(env or {}),
        }
        self._config = self._write("sshd_config", self._config_text(profile, config))
        self._daemons = []

    def options(self, **changes):
        ours = {"key": self.key, "known_hosts": self.known_hosts, "config": self.ssh_config}
        return SshOptions(**{**ours, **changes})

    def logins(self):
        return self.log.read_text().count("Accepted publickey")

    def start(self):
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
        for first in range(0, len(self.addresses), ADDRESSES_PER_DAEMON):
            listen = [
                f"-oListenAddress={each}" for each in self.addresses[first : first + ADDRESSES_PER_DAEMON]
            ]
            self._daemons.append(subprocess.Popen([SSHD, "-D", "-f", self._config, "-E", self.log, *listen]))
        try:
            wait_until(lambda: self.log.read_text().count("Server listening") >= len(self.addresses))
        except AssertionError:
            self.stop()
            raise AssertionError(f"sshd did not start:\n{self.log.read_text()}") from None
        return self

    def stop(self):
        """Stop listening. Open connections end with their clients."""
        for daemon in self._daemons:
            daemon.terminate()
        while self._daemons:
            self._daemons.pop().wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def _config_text(self, profile, config):
        lines = [
            config,
            f"Port {self.port}",
            f"HostKey {self.host_key}",
            f"AuthorizedKeysFile {self.key}.pub",
            "SetEnv " + " ".join(f'"{name}={value}"' for name, value in self.env.items()),
            "AuthenticationMethods publickey",
            "StrictModes no",
            "PidFile none",
        ]
        if profile:
            script = self._write("profile", f'{profile}\nexec /bin/sh -c "$SSH_ORIGINAL_COMMAND"\n')
            lines.append(f"ForceCommand exec /bin/sh {shlex.quote(str(script))}")
        return "\n".join([*lines, ""])

    def _write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name
