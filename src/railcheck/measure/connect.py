"""The choice of transport. Nothing else knows that the simulator exists."""

import getpass
import os
import socket
import uuid
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from importlib.util import find_spec
from typing import TYPE_CHECKING

from railcheck.inventory.model import Inventory, NodeSpec
from railcheck.inventory.schema import CommandTransport
from railcheck.measure.containers import InContainers
from railcheck.measure.redaction import RedactingCluster, Redactor
from railcheck.remote.protocol import Cluster
from railcheck.remote.settings import PodOptions, SshOptions, Target
from railcheck.remote.transport import Transport

if TYPE_CHECKING:
    from railcheck.remote.pods.transport import PodTransport


def open_cluster(
    inventory: Inventory,
    *,
    simulated: bool,
    seed: int = 0,
    faults: Sequence[str] = (),
    roster: Sequence[str] = (),
    loaded: Container[str] = (),
    soak_s: int = 0,
    in_service: bool = False,
) -> Cluster:
    """No connection opens before the first exchange. A bad fault or kubeconfig raises ValueError.

    `loaded` are the nodes whose GPUs Kubernetes should keep for the run. It is asked as each is reached.
    A simulated cluster that is `in_service` runs Slurm, whatever its launcher.
    """
    run_id = uuid.uuid4().hex
    if simulated:
        from railcheck.simulator.cluster import SimulatedCluster

        simulator = SimulatedCluster(_as_built(inventory, roster), seed=seed, faults=faults)
        simulator.model.runs_slurm |= in_service
        cluster: Cluster = simulator
    else:
        cluster = _real_cluster(inventory, run_id, loaded, soak_s)
    if inventory.document.container:
        cluster = InContainers(cluster, inventory, run_id)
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


def _real_cluster(inventory: Inventory, run_id: str, loaded: Container[str], soak_s: int) -> Cluster:
    # Imported late: loading the SSH libraries takes longer than a small simulated run.
    from railcheck.remote import pipes, ssh
    from railcheck.remote.cluster import RemoteCluster

    document = inventory.document
    targets = [Target(node.name, node.address, node.user, node.ssh_port) for node in inventory.nodes.values()]
    if (login := document.nccl.login_node) and login not in inventory.nodes:
        targets.append(Target(login, login))
    transport: Transport
    if pods := document.node_pods:
        options = replace(PodOptions(**dict(pods)), deadline_s=pods.deadline_s + soak_s)
        transport = pod_transport(
            options, run_id, lambda name: name in loaded and inventory.nodes[name].expect.gpus > 0
        )
    elif isinstance(document.transport, CommandTransport):
        transport = pipes.CommandTransport(document.transport.command)
    elif document.transport == "local":
        transport = pipes.LocalTransport()
    else:
        transport = ssh.SshTransport(SshOptions(**dict(document.ssh)))
    return RemoteCluster(targets, transport, run_id=run_id, path=document.path)


def pod_transport(options: PodOptions, run_id: str, needs_gpus: Callable[[str], bool]) -> "PodTransport":
    if not find_spec("kubernetes"):
        raise ValueError("the kubernetes transport needs its client: pip install 'railcheck[kubernetes]'")
    from railcheck.remote.pods.transport import PodTransport

    return PodTransport(options, run_id, needs_gpus)
