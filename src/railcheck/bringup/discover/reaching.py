"""The nodes and the way to them, from the command line to the inventory's keys."""

import os
import shlex
import socket
from collections.abc import Mapping
from contextlib import closing

from railcheck.bringup.discover.draft import Entries
from railcheck.bringup.discover.survey import is_declarable
from railcheck.bringup.errors import BringupError
from railcheck.inventory.ranges import expand, fold
from railcheck.inventory.schema import NodePods
from railcheck.measure.connect import pod_transport
from railcheck.remote.pipes import PLACEHOLDER
from railcheck.remote.settings import PodOptions
from railcheck.remote.transport import LostError


def nodes_given(given: str | None, transport: str) -> str:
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
    options = _given(ssh)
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


def through_pods(
    pods: Mapping[str, object], ssh: Mapping[str, object], nodes: str | None, selector: str | None
) -> tuple[Entries, str]:
    """The inventory's `transport`, and the nodes."""
    options = _given(pods)
    if _given(ssh):
        raise BringupError(f"the SSH options ({', '.join(_given(ssh))}) apply only to --transport ssh")
    if "image" not in options:
        raise BringupError("--transport kubernetes needs --image, with Python and the benchmarks")
    if (nodes is None) == (selector is None):
        raise BringupError("either name the nodes, or give a --selector such as nvidia.com/gpu.present=true")
    if selector is not None:
        settings = PodOptions(**dict(NodePods.model_validate(options)))
        try:
            with closing(pod_transport(settings, "", lambda _: False)) as transport:
                nodes = fold(transport.node_names(selector))
        except (ValueError, LostError) as error:
            raise BringupError(str(error)) from None
        if not nodes:
            raise BringupError(f"no node has the labels {selector}")
    return [("transport", {"kubernetes": options})], nodes_given(nodes, "kubernetes")


def refuse_pod_options(options: Mapping[str, object]) -> None:
    if given := _given(options):
        raise BringupError(f"the options for pods ({', '.join(given)}) apply only to --transport kubernetes")


def _given(options: Mapping[str, object]) -> dict[str, object]:
    return {
        # The inventory's paths are relative to its own folder.
        key: os.path.abspath(os.path.expanduser(value)) if isinstance(value, os.PathLike) else value
        for key, value in options.items()
        if value is not None and value is not False
    }


def _command(transport: str, *, is_one_node: bool) -> tuple[str, ...]:
    try:
        command = tuple(shlex.split(transport))
    except ValueError:
        raise BringupError(f"the transport command {transport!r} has an unclosed quote") from None
    names_its_node = bool(PLACEHOLDER.search(transport))
    if not transport.isprintable() or (len(command) < 2 and not names_its_node):
        raise BringupError(
            f"{transport!r} is no way to reach real nodes. "
            "Give ssh, local, kubernetes, or a command such as 'kubectl exec -i {name} --'"
        )
    if not (names_its_node or is_one_node):
        raise BringupError("the transport command would reach the same machine for all nodes. Add {name}")
    return command
