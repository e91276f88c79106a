"""One SSH connection, made through Fabric: direct, through a jump host, or over a ProxyCommand."""

import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, TypeVar

import fabric
import paramiko

from railcheck.remote.child import Child
from railcheck.remote.host_keys import HostKey, HostKeys
from railcheck.remote.identities import Keyring, Login
from railcheck.remote.ssh_config import Route
from railcheck.remote.transport import LostError, quoting

T = TypeVar("T")


class VerifyHostKey(paramiko.MissingHostKeyPolicy):
    """Paramiko is given no keys, so it asks this about every server. Fabric's default accepts any."""

    def __init__(self, route: Route, host_keys: HostKeys) -> None:
        self._route = route
        self._host_keys = host_keys

    def missing_host_key(self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey) -> None:
        self._host_keys.verify(self._route, HostKey(key.get_name(), key.get_base64()))


class Tunnel:
    """A channel of a jump host, as a socket. Closing a bare one raises once the jump host has gone."""

    def __init__(self, channel: paramiko.Channel) -> None:
        self._channel = channel

    def __getattr__(self, name: str) -> Any:
        return getattr(self._channel, name)

    def close(self) -> None:
        with suppress(OSError, EOFError, paramiko.SSHException):
            self._channel.close()


class SshConnection:
    def __init__(self, route: Route, host_keys: HostKeys, keyring: Keyring, timeout_s: float) -> None:
        self._route = route
        self._host_keys = host_keys
        self._keyring = keyring
        self._timeout_s = timeout_s
        self._proxy: Child | None = None
        self._socket: socket.socket | Tunnel | None = None
        self._transport: paramiko.Transport | None = None

    def open(self, jump: "SshConnection | None") -> None:
        self._bounded(lambda: self._log_in(jump))

    def start_shell(self) -> paramiko.Channel:
        return self._bounded(self._start_shell)

    def tunnel(self, route: Route) -> Tunnel:
        assert self._transport
        try:
            channel = self._transport.open_channel(
                "direct-tcpip", (route.hostname, route.port), ("", 0), timeout=2 * self._timeout_s
            )
        except paramiko.SSHException as error:
            # Paramiko keeps one error for all channels, so its text may belong to another node.
            raise LostError(
                "node-unreachable",
                f"Jump host {self._route.hostname} cannot connect to port {route.port}; check that the node "
                "is up, that the jump host knows its address, and that it allows TCP forwarding.",
            ) from error
        return Tunnel(channel)

    def close(self) -> None:
        if isinstance(self._socket, socket.socket):
            with suppress(OSError):  # Closing alone would not wake the thread that reads from it.
                self._socket.shutdown(socket.SHUT_RDWR)
        for part in self._transport, self._socket, self._proxy:
            if part is not None:
                part.close()

    def _bounded(self, step: Callable[[], T]) -> T:
        """In a thread, because name look-ups, the agent and channel requests have no time limit."""
        outcome: Future[T] = Future()
        abandoned = threading.Event()

        def attempt() -> None:
            try:
                outcome.set_result(step())
            except Exception as error:
                outcome.set_exception(error)
            if abandoned.is_set():
                self.close()

        threading.Thread(target=attempt, daemon=True).start()
        error = outcome.exception() if wait([outcome], self._timeout_s).done else TimeoutError()
        if error is None:
            return outcome.result()
        abandoned.set()
        cut_off = self._socket is not None and not isinstance(error, TimeoutError)
        explained = error
        if not isinstance(error, LostError):
            explained = LostError("node-unreachable", self._explain(error), cut_off=cut_off)
        self.close()
        raise explained

    def _explain(self, error: BaseException) -> str:
        port = self._route.port
        proxy_said = quoting(self._proxy.errors()) if self._proxy else ""
        if isinstance(error, TimeoutError):
            return (
                f"No SSH login on port {port} within {self._timeout_s:g} s{proxy_said}; "
                "check that the machine is up, or raise `ssh.connect_timeout_s`."
            )
        if isinstance(error, socket.gaierror):
            return f"The address does not resolve ({error.strerror}); correct it, or add it to DNS."
        if isinstance(error, OSError) and error.strerror and not self._proxy:
            return f"Cannot connect to port {port} ({error.strerror}); check that sshd runs there."
        reason = proxy_said or quoting(str(error))
        return f"The SSH handshake on port {port} failed{reason}; try `ssh -v`, and read sshd's log."

    def _log_in(self, jump: "SshConnection | None") -> None:
        route = self._route
        self._socket = self._dial(jump)
        connection = fabric.Connection(
            route.hostname,
            user=route.user,
            port=route.port,
            # Empty, as Routes has read ssh_config. Not shared, as Fabric writes to it without a lock.
            config=fabric.Config(ssh_config=paramiko.SSHConfig(), lazy=True),
            connect_kwargs={
                "sock": self._socket,
                "transport_factory": self._make_transport,
                "auth_strategy": Login(route, self._keyring),
                # Later than our own limit, whose message is clearer.
                **dict.fromkeys(("banner_timeout", "auth_timeout", "channel_timeout"), 2 * self._timeout_s),
            },
        )
        connection.client.set_missing_host_key_policy(VerifyHostKey(route, self._host_keys))
        connection.open()
        self._socket.settimeout(30)  # Paramiko's 0.1 s would wake a thousand idle threads ten times a second.
        if self._proxy:
            self._proxy.discard_errors()

    def _dial(self, jump: "SshConnection | None") -> socket.socket | Tunnel:
        if jump:
            return jump.tunnel(self._route)
        if self._route.proxy_command:
            self._proxy = Child(["sh", "-c", self._route.proxy_command])
            return self._proxy.socket
        direct = socket.create_connection((self._route.hostname, self._route.port), self._timeout_s)
        direct.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Saves 40 ms a round trip.
        return direct

    def _make_transport(self, sock: Any, **options: Any) -> paramiko.Transport:
        """Ask for a kind of host key that we know, or a healthy server would seem to have changed."""
        transport = self._transport = paramiko.Transport(sock, **options)
        transport.handshake_timeout = 2 * self._timeout_s
        known = {key.kind for key in self._host_keys.known(self._route)}
        if "ssh-rsa" in known:
            known |= {"rsa-sha2-512", "rsa-sha2-256"}
        security = transport.get_security_options()
        security.key_types = sorted(security.key_types, key=lambda kind: kind not in known)
        # With any other cipher, Paramiko checks each packet's MAC in Python.
        security.ciphers = sorted(security.ciphers, key=lambda cipher: "gcm" not in cipher)
        return transport

    def _start_shell(self) -> paramiko.Channel:
        assert self._transport
        channel = self._transport.open_session()
        channel.exec_command("sh")
        return channel
