"""The SSH transport: one connection and one channel per node, and one connection per jump host."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache

from railcheck.remote.gate import LOGINS_PER_SERVER, Gate
from railcheck.remote.host_keys import HostKeys
from railcheck.remote.identities import Keyring
from railcheck.remote.settings import SshOptions, Target
from railcheck.remote.ssh_config import Route, Routes
from railcheck.remote.ssh_connection import SshConnection
from railcheck.remote.transport import LostError, Pipe

LOGINS_AT_ONCE = 32
"""Handshakes share one core, so a thousand at once would all run into the time limit together."""

# Paramiko logs a traceback for each failed connection, which Lost already explains.
logging.getLogger("paramiko").setLevel(logging.CRITICAL)


class SshPipe:
    def __init__(self, connection: SshConnection) -> None:
        self._connection = connection
        self._channel = connection.start_shell()
        self._errors = b""

    def settimeout(self, seconds: float) -> None:
        self._channel.settimeout(seconds)

    def send(self, data: bytes) -> int:
        return self._channel.send(data)

    def recv(self, size: int) -> bytes:
        self._take_errors()  # Left unread, they would use up the window that both streams share.
        return self._channel.recv(size)

    def errors(self) -> str:
        self._take_errors()
        return self._errors.decode(errors="replace")

    def close(self) -> None:
        self._connection.close()

    def _take_errors(self) -> None:
        if self._channel.recv_stderr_ready():
            self._errors = (self._errors + self._channel.recv_stderr(1 << 22))[-4096:]


class SshTransport:
    python = "python3"
    files_per_node = 1

    def __init__(self, options: SshOptions) -> None:
        self._timeout_s = options.connect_timeout_s
        self._route_to = cache(Routes(options).to)
        self._host_keys = HostKeys(options.accept_new_host_keys)
        self._keyring = Keyring()
        self._lock = threading.Lock()
        self._gate = Gate(LOGINS_AT_ONCE)
        self._server_gates: defaultdict[object, Gate] = defaultdict(lambda: Gate(LOGINS_PER_SERVER))
        self._jumps: dict[Route, Future[SshConnection]] = {}

    @contextmanager
    def turn(self, target: Target) -> Iterator[None]:
        with self._lock:
            route = self._route_to(target)
            # A ProxyCommand commonly logs in to the same jump host for every node.
            server_gate = self._server_gates["proxy" if route.proxy_command else (route.hostname, route.port)]
        with server_gate.turn(), self._gate.turn():
            yield

    def open(self, target: Target) -> Pipe:
        return SshPipe(self._connect(self._route_to(target)))

    def close(self) -> None:
        with self._lock:
            jumps = list(self._jumps.values())
        for jump in jumps:
            jump.add_done_callback(_close_jump)

    def _connect(self, route: Route) -> SshConnection:
        connection = SshConnection(route, self._host_keys, self._keyring, self._timeout_s)
        connection.open(self._shared_jump(route.jump) if route.jump else None)
        return connection

    def _shared_jump(self, route: Route) -> SshConnection:
        """A failure is shared too: a login per node could get the controller banned."""
        ours: Future[SshConnection] = Future()
        with self._lock:
            jump = self._jumps.setdefault(route, ours)
        if jump is ours:
            try:
                jump.set_result(self._connect(route))
            except LostError as error:
                jump.set_exception(LostError(error.lost.cause, f"Jump host {route.hostname}: {error}"))
            except Exception as error:
                jump.set_exception(error)
        return jump.result()


def _close_jump(jump: Future[SshConnection]) -> None:
    if not jump.exception():
        jump.result().close()
