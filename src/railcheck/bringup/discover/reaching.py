"""The nodes and the way to them, from the command line to the inventory's keys."""

import os
import shlex
import socket
from collections.abc import Mapping

from railcheck.bringup.discover.draft import Entries
from railcheck.bringup.discover.survey import is_declarable
from railcheck.bringup.errors import BringupError
from railcheck.inventory.ranges import expand
from railcheck.remote.pipes import PLACEHOLDER


def node_set(given: str | None, transport: str) -> str:
    if given is None and transport.lower() == "local":
        name = socket.gethostname().partition(".")[0]
        return name if is_declarable(name) else "localhost"
    if given is None:
        raise BringupError("name the nodes, like gpu[01-16], or add --transport local for this machine")
    if not given.strip() or not given.isprintable():
        raise BringupError(f"{given!r} names no node. Write it like gpu[01-16]")
    return given


def transport_entries(transport: str, ssh: Mapping[str, object], nodes: str) -> Entries:
    """`ssh` has the inventory's keys."""
    options = {
        # The inventory's paths are relative to its own folder.
        key: os.path.abspath(os.path.expanduser(value)) if isinstance(value, os.PathLike) else value
        for key, value in ssh.items()
        if value is not None and value is not False
    }
    if transport.lower() == "ssh":
        return [("ssh", options)] if options else []
    if options:
        raise BringupError(f"the SSH options ({', '.join(options)}) apply only to --transport ssh")
    try:
        is_one_node = len(expand(nodes)) == 1
    except ValueError as error:
        raise BringupError(str(error)) from None
    if transport.lower() == "local":
        if not is_one_node:
            raise BringupError(f"--transport local reaches only this machine, but {nodes} is several nodes")
        return [("transport", "local")]
    return [("transport", {"command": _command(transport, is_one_node=is_one_node)})]


def _command(transport: str, *, is_one_node: bool) -> tuple[str, ...]:
    try:
        command = tuple(shlex.split(transport))
    except ValueError:
        raise BringupError(f"the transport command {transport!r} has an unclosed quote") from None
    names_its_node = bool(PLACEHOLDER.search(transport))
    if not transport.isprintable() or (len(command) < 2 and not names_its_node):
        raise BringupError(
            f"{transport!r} is no way to reach real nodes. "
            "Give ssh, local, or a command such as 'kubectl exec -i {name} --'"
        )
    if not (names_its_node or is_one_node):
        raise BringupError("the transport command would reach the same machine for all nodes. Add {name}")
    return command
