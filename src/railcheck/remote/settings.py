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
