"""Logging in with key files and the agent. Each key is offered once, and nothing prompts."""

import threading
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from paramiko import Agent, AuthenticationException, PKey, Transport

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


class Login:
    """An authentication strategy for Paramiko."""

    def __init__(self, route: Route, keyring: Keyring) -> None:
        self._route = route
        self._keyring = keyring

    def authenticate(self, transport: Transport) -> None:
        offered = set()
        for key in self._keys():
            identity = key.asbytes(), bool(key.public_blob)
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


def _banner(transport: Transport) -> str:
    """`get_banner` gives nothing once the server has hung up."""
    said = getattr(transport.auth_handler, "banner", None) or b""
    return said.decode(errors="replace")


def _public_half(path: Path) -> str:
    with suppress(OSError):
        return Path(f"{str(path).removesuffix('.pub')}.pub").read_text(errors="replace")
    return ""
