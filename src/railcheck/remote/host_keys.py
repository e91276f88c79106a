"""Checking a server's key against known_hosts files.

Paramiko's own reader takes quadratic time, ignores wildcards and @revoked, and saves by rewriting.
"""

import base64
import hmac
import re
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from railcheck.remote.ssh_config import Route
from railcheck.remote.transport import LostError


class HostKey(NamedTuple):
    kind: str
    base64: str


class KnownHostsFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.revoked: set[HostKey] = set()
        self._plain: defaultdict[str, list[HostKey]] = defaultdict(list)
        self._hashed: list[tuple[bytes, bytes, HostKey]] = []
        self._patterns: list[tuple[list[str], HostKey]] = []
        with suppress(OSError):
            for line in path.read_text(errors="replace").splitlines():
                with suppress(ValueError):  # OpenSSH also passes over lines that it cannot read.
                    self._index(line)

    def keys(self, name: str) -> Iterator[HostKey]:
        yield from self._plain.get(name, ())
        encoded = name.encode()
        yield from (key for salt, digest, key in self._hashed if hmac.digest(salt, encoded, "sha1") == digest)
        for patterns, key in self._patterns:
            matching = [pattern for pattern in patterns if _matches(name, pattern.removeprefix("!"))]
            if matching and not any(pattern.startswith("!") for pattern in matching):
                yield key

    def append(self, name: str, key: HostKey) -> None:
        line = f"{name} {key.kind} {key.base64}\n"
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self.path.open("a+b") as file:
            file.seek(max(0, file.tell() - 1))
            file.write((b"" if file.read(1) in (b"", b"\n") else b"\n") + line.encode())
        self._index(line)

    def _index(self, line: str) -> None:
        names, kind, text, *rest = line.split()
        if names == "@revoked" and rest:
            self.revoked.add(HostKey(text, rest[0]))
        elif names.startswith("|1|"):
            salt, digest = map(base64.b64decode, names[3:].split("|"))
            self._hashed.append((salt, digest, HostKey(kind, text)))
        elif names.startswith(("#", "@")):
            return
        elif set(names) & set("*?!"):
            self._patterns.append((names.lower().split(","), HostKey(kind, text)))
        else:
            for name in names.lower().split(","):
                self._plain[name].append(HostKey(kind, text))


def _matches(name: str, pattern: str) -> bool:
    return bool(re.fullmatch(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."), name))


class HostKeys:
    def __init__(self, accept_new: bool) -> None:
        self._accept_new = accept_new
        self._lock = threading.RLock()
        self._files: dict[Path, KnownHostsFile] = {}

    def known(self, route: Route) -> dict[HostKey, Path]:
        with self._lock:
            return {key: file.path for file in self._files_of(route) for key in file.keys(route.known_as)}

    def verify(self, route: Route, key: HostKey) -> None:
        with self._lock:
            files = self._files_of(route)
            for file in files:
                if key in file.revoked:
                    raise LostError("ssh-host-key", f"The host key is revoked in {file.path}; replace it.")
            known = self.known(route)
            if key in known:
                return
            if known:
                raise LostError(
                    "ssh-host-key",
                    f"The host key has changed from the one in {next(iter(known.values()))}; "
                    "if the machine was reinstalled, remove the old key with `ssh-keygen -R`.",
                )
            self._add(files[0], route.known_as, key)

    def _add(self, file: KnownHostsFile, name: str, key: HostKey) -> None:
        if not self._accept_new:
            raise LostError(
                "ssh-host-key",
                f"The host key is not in {file.path}; add it, or set `ssh.accept_new_host_keys: true`.",
            )
        try:
            file.append(name, key)
        except OSError as error:
            raise LostError(
                "ssh-host-key",
                f"The new host key cannot be saved in {file.path} ({error.strerror}); make it writable.",
            ) from error

    def _files_of(self, route: Route) -> list[KnownHostsFile]:
        for path in route.known_hosts:
            if path not in self._files:
                self._files[path] = KnownHostsFile(path)
        return [self._files[path] for path in route.known_hosts]
