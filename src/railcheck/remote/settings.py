"""Where the nodes are and how to log in to them."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Target:
    name: str
    address: str
    user: str | None = None
    port: int | None = None


@dataclass(frozen=True, slots=True)
class SshOptions:
    """A value left at None comes from ssh_config, or else from OpenSSH's default."""

    user: str | None = None
    port: int | None = None
    key: Path | None = None
    known_hosts: Path | None = None
    config: Path | None = None
    jump: str | None = None
    """One jump host for all nodes, as `[user@]host[:port]`."""
    accept_new_host_keys: bool = False
    connect_timeout_s: float = 15


@dataclass(frozen=True, slots=True)
class PodOptions:
    """As under the inventory's `transport.kubernetes`."""

    image: str
    namespace: str | None
    context: str | None
    kubeconfig: Path | None
    pull_secret: str | None
    wait_s: int
    runtime_class: str | None
    pull_policy: str
    deadline_s: int


@dataclass(frozen=True, slots=True)
class Periods:
    """With these defaults, nothing is left on a node 30 s after its controller froze."""

    heartbeat_s: float = 4
    silence_s: float = 20
    """Either end gives the other up after hearing nothing for this long."""
    start_s: float = 30
    """From an open pipe until Python runs at its far end."""
    reconnect_s: float = 60
    """How long new logins are tried while each is ended in its turn."""
    grace_s: float = 3
    """From SIGTERM to SIGKILL."""
    read_timeout_s: float = 5
    """Files that block for this long are left out of the reply."""
