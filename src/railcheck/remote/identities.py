"""Logging in with key files and the agent. Each key is offered once, and nothing prompts."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, cast

from paramiko import Agent, AuthenticationException, Message, PKey, Transport
from paramiko.pkey import PublicBlob

from railcheck.remote.ssh_config import Route
from railcheck.remote.transport import LostError, no_job_there

DEFAULT_KEY_FILES = ("~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa")


class Keyring:
    """Loads each file once: checking an RSA key costs more than a whole login."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._keys: dict[Path, PKey | None] = {}

    def load(self, path: Path) -> PKey | None:
        with self._lock:
            if path not in self._keys:
                self._keys[path] = None
                with suppress(Exception):  # Absent, locked or malformed: each raises something else.
                    self._keys[path] = PKey.from_path(path)
            return self._keys[path]


class Certified:
    """A key together with a certificate. The key itself is shared with other logins, and stays as it is."""

    def __init__(self, key: PKey, certificate: PublicBlob) -> None:
        self._key = key
        self.public_blob = certificate

    def __getattr__(self, name: str) -> Any:
        return getattr(self._key, name)


class Login:
    """An authentication strategy for Paramiko."""

    def __init__(self, route: Route, keyring: Keyring) -> None:
        self._route = route
        self._keyring = keyring

    def authenticate(self, transport: Transport) -> None:
        offered = set()
        certificates = {path: _certificate(path) for path in self._route.certificates}
        for key in _with_certificates(self._keys(), list(filter(None, certificates.values()))):
            identity = key.asbytes(), key.public_blob and key.public_blob.key_blob
            if identity in offered or not transport.is_active():
                continue
            offered.add(identity)
            with suppress(AuthenticationException):
                transport.auth_publickey(self._route.user, key)
            if transport.is_authenticated():
                return
        if refusal := no_job_there(_banner(transport)):
            raise refusal
        unusable = [str(path) for path in self._route.key_files if not self._keyring.load(path)]
        unusable += [str(path) for path, certificate in certificates.items() if not certificate]
        detail = (
            f" (missing, unreadable or locked by a passphrase: {', '.join(unusable)})" if unusable else ""
        )
        raise LostError(
            "ssh-login-refused",
            f"No key was accepted for user {self._route.user}{detail}; "
            "check `ssh.user` and `ssh.key`, or load the key with `ssh-add`.",
        )

    def _keys(self) -> Iterator[PKey]:
        named = self._route.key_files
        yield from filter(None, map(self._keyring.load, named))
        files = named or [Path(name).expanduser() for name in DEFAULT_KEY_FILES]
        public_halves = " ".join(map(_public_half, files))
        with closing(Agent()) as agent:
            # Named keys first, since a server hangs up after a few wrong ones (MaxAuthTries).
            keys = agent.get_keys()
            yield from (key for key in keys if key.get_base64() in public_halves)
            if not self._route.only_key_files:
                yield from keys
        yield from filter(None, map(self._keyring.load, files))


def _certificate(path: Path) -> PublicBlob | None:
    with suppress(OSError, ValueError):
        return PublicBlob.from_file(str(path))
    return None


def _with_certificates(keys: Iterator[PKey], certificates: Sequence[PublicBlob]) -> Iterator[PKey]:
    for key in keys:
        fields = Message(key.asbytes())
        fields.get_text()  # The key's type, which a certificate names in its own way.
        public = fields.get_remainder()
        yield from (cast(PKey, Certified(key, each)) for each in certificates if public in each.key_blob)
        yield key


def _banner(transport: Transport) -> str:
    """Not by `get_banner`, which gives nothing once the server has hung up. The PAM test pins this."""
    said = getattr(transport.auth_handler, "banner", None) or b""
    return said.decode(errors="replace")


def _public_half(path: Path) -> str:
    with suppress(OSError):
        return Path(f"{str(path).removesuffix('.pub')}.pub").read_text(errors="replace")
    return ""
