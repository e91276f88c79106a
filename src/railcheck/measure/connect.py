"""The choice of transport. Nothing else knows that the simulator exists."""

import getpass
import os
import socket
import uuid
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timezone

from railcheck.inventory.model import Inventory, NodeSpec
from railcheck.inventory.schema import CommandTransport
from railcheck.measure.redaction import RedactingCluster, Redactor
from railcheck.remote.protocol import Cluster
from railcheck.remote.settings import SshOptions, Target


def open_cluster(
    inventory: Inventory,
    *,
    simulated: bool,
    seed: int = 0,
    faults: Sequence[str] = (),
    roster: Sequence[str] = (),
) -> Cluster:
    """No connection opens before the first exchange. A bad fault raises ValueError."""
    if simulated:
        from railcheck.simulator.cluster import SimulatedCluster

        cluster: Cluster = SimulatedCluster(_as_built(inventory, roster), seed=seed, faults=faults)
    else:
        cluster = _real_cluster(inventory)
    return RedactingCluster(cluster, Redactor(inventory.document.nccl.env))


def holder() -> str:
    """What a second run is told about this one."""
    since = datetime.now(timezone.utc).strftime("%Y-%m-%d %H:%M UTC")
    return f"{getpass.getuser()}@{socket.gethostname()}, process {os.getpid()}, since {since}"


def _as_built(inventory: Inventory, roster: Sequence[str]) -> Inventory:
    """A node stays in its rack when it is excluded or dropped, so the others keep addresses and cables."""
    model = next(iter(inventory.nodes.values()))

    def dropped(name: str) -> NodeSpec:
        rails, others = (
            tuple(replace(port, node=name, cable=None) for port in ports)
            for ports in (model.rails, model.other_ports)
        )
        return replace(model, name=name, address=name, rails=rails, other_ports=others)

    names = dict.fromkeys([*roster, *inventory.declared])
    return replace(inventory, nodes={name: inventory.declared.get(name) or dropped(name) for name in names})


def _real_cluster(inventory: Inventory) -> Cluster:
    # Imported late: loading the SSH libraries takes longer than a small simulated run.
    from railcheck.remote import pipes, ssh
    from railcheck.remote.cluster import RemoteCluster
    from railcheck.remote.transport import Transport

    document = inventory.document
    targets = [Target(node.name, node.address, node.user, node.ssh_port) for node in inventory.nodes.values()]
    if (login := document.nccl.login_node) and login not in inventory.nodes:
        targets.append(Target(login, login))
    transport: Transport
    if isinstance(document.transport, CommandTransport):
        transport = pipes.CommandTransport(document.transport.command)
    elif document.transport == "local":
        transport = pipes.LocalTransport()
    else:
        transport = ssh.SshTransport(SshOptions(**dict(document.ssh)))
    return RemoteCluster(targets, transport, run_id=uuid.uuid4().hex, path=document.path)
