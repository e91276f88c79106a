"""From a target, the options and ssh_config to the route that reaches it."""

import getpass
import glob
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from paramiko import SSHConfig, SSHException

from railcheck.remote.settings import SshOptions, Target
from railcheck.remote.transport import LostError

SYSTEM_CONFIG = Path("/etc/ssh/ssh_config")
USER_KNOWN_HOSTS = "~/.ssh/known_hosts ~/.ssh/known_hosts2"
SYSTEM_KNOWN_HOSTS = "/etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2"
MAX_INCLUDE_DEPTH = 16
# ProxyCommand and `Match exec` paste these into a shell command, so OpenSSH refuses the rest as well.
PLAIN_NAME = re.compile(r"(?!-)[\w.:%+/@\\-]+")
KEYWORD = re.compile(r"\s*(\w*)[\s=]*(.*)")
CERTIFICATE = "certificate:"
"""Marks a CertificateFile among the IdentityFiles, the only paths that Paramiko gathers and expands."""


@dataclass(frozen=True, slots=True)
class Route:
    hostname: str
    port: int
    user: str
    key_files: tuple[Path, ...]
    certificates: tuple[Path, ...]
    only_key_files: bool
    known_as: str
    """The host's name in known_hosts."""
    known_hosts: tuple[Path, ...]
    """New keys go to the first."""
    proxy_command: str | None
    jump: "Route | None" = None


class Routes:
    def __init__(self, options: SshOptions) -> None:
        self._options = options
        self._text = cache(self._read)
        self._config = cache(self._parse)

    def to(self, target: Target) -> Route:
        options = self._options
        try:
            return self._route(
                target.address, target.user or options.user, target.port or options.port, options.jump
            )
        except (OSError, ValueError, SSHException) as error:
            raise LostError(
                "node-unreachable", f"The SSH settings cannot be used ({error}); correct `ssh` or ssh_config."
            ) from error

    def _route(
        self, host: str, user: str | None, port: int | None, jumps: str | None, passed: tuple[str, ...] = ()
    ) -> Route:
        if not all(PLAIN_NAME.fullmatch(name) for name in (host, user or host)):
            raise ValueError("an address or user has a leading dash, a space or a shell character")
        found = self._config(user, port).lookup(host)
        port = int(found.get("port", 22))
        user_files = _paths(found.get("userknownhostsfile", USER_KNOWN_HOSTS))
        if self._options.known_hosts:
            user_files = (self._options.known_hosts.expanduser(),)
        named = found.get("identityfile", ())
        certificates = [name.removeprefix(CERTIFICATE) for name in named if name.startswith(CERTIFICATE)]
        identities = [Path(name) for name in named if not name.startswith(CERTIFICATE)]
        key_files = [*filter(None, [self._options.key]), *identities]
        route = Route(
            hostname=found["hostname"],
            port=port,
            user=found.get("user") or self._options.user or getpass.getuser(),
            key_files=tuple(path.expanduser() for path in key_files),
            certificates=tuple(map(Path, certificates)),
            only_key_files=found.get("identitiesonly", "").lower() == "yes",
            known_as=found.get(
                "hostkeyalias", found["hostname"] if port == 22 else f"[{found['hostname']}]:{port}"
            ).lower(),
            known_hosts=user_files + _paths(found.get("globalknownhostsfile", SYSTEM_KNOWN_HOSTS)),
            proxy_command=found.get("proxycommand"),
        )
        jumps = jumps or found.get("proxyjump", "none")
        if jumps.lower() == "none":
            return route
        earlier, _, last = jumps.rpartition(",")
        jump_user, jump_host, jump_port = _split_jump(last)
        if jump_host in passed or (passed and jump_host == host):
            return route  # A `Host *` block names the jump host as its own jump host.
        jump = self._route(jump_host, jump_user, jump_port, earlier, (*passed, jump_host))
        return replace(route, proxy_command=None, jump=jump)

    def _parse(self, user: str | None, port: int | None) -> SSHConfig:
        # The first value wins. Given this way, ours also reach %r and %p.
        ours = (f"User {user}\n" if user else "") + (f"Port {port}\n" if port else "")
        return SSHConfig.from_text(ours + self._text())

    def _read(self) -> str:
        user_folder = Path("~/.ssh").expanduser()
        if self._options.config:
            return "\n".join(_lines(self._options.config.expanduser(), user_folder))
        files = filter(os.path.exists, (user_folder / "config", SYSTEM_CONFIG))
        return "\nHost *\n".join("\n".join(_lines(file, file.parent)) for file in files)


def _lines(file: Path, folder: Path, block: str = "Host *", depth: int = 0) -> Iterator[str]:
    """The file with its Include lines expanded, which Paramiko does not do."""
    if depth > MAX_INCLUDE_DEPTH:
        raise ValueError(f"{file} includes itself")
    for line in file.read_text(errors="replace").splitlines():
        keyword, value = KEYWORD.findall(line)[0]
        if keyword.lower() in ("host", "match"):
            block = line
        if keyword.lower() == "certificatefile":
            line = f"IdentityFile {CERTIFICATE}" + value.strip().strip('"')
        if keyword.lower() != "include":
            yield line
            continue
        for pattern in shlex.split(value, comments=True):
            for included in sorted(glob.glob(str(folder / os.path.expanduser(pattern)))):
                yield from _lines(Path(included), folder, block, depth + 1)
                yield block


def _paths(value: str) -> tuple[Path, ...]:
    return tuple(Path(word).expanduser() for word in shlex.split(value))


def _split_jump(text: str) -> tuple[str | None, str, int | None]:
    parts = urlsplit("//" + text.strip().removeprefix("ssh://"))
    # `hostname` is lower-cased, but Host patterns are matched as written.
    address = parts.netloc.rpartition("@")[2]
    host = address[1:].partition("]")[0] if address.startswith("[") else address.partition(":")[0]
    return parts.username, host, parts.port
