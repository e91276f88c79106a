"""Whether NCCL's log shows that a job's data took another path than the declared rails.

A network, or a device's suffix, that is merely unfamiliar is no such evidence.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from railcheck.inventory.model import Inventory, NodeSpec
from railcheck.inventory.ranges import fold
from railcheck.judge.benchmark import OVER_NVLINK
from railcheck.judge.catalogue.nccl.sizes import keeps_no_log
from railcheck.judge.records import Request
from railcheck.judge.result import Problem, Result
from railcheck.judge.subject import Subject
from railcheck.tools import nccl_log, signatures

Hosts = Mapping[str, nccl_log.Host]
"""By node."""

_STAGED_BY_DESIGN = ("PHB", "NODE", "SYS")
"""At these distances between a GPU and an HCA, NCCL does not use GPUDirect by default."""
_SUFFIX = re.compile(r"[^A-Za-z0-9][A-Za-z][^:]*")


def hcas_of(node: NodeSpec, job: Request) -> list[tuple[str, int]]:
    return [(port.hca, port.number) for port in node.rails if port.rail != job.without_rail]


def if_on_the_rails(result: Result, text: str, job: Request, inventory: Inventory, hosts: Hosts) -> Result:
    """The result of a job on several nodes, or else why it does not count."""
    if job.benchmark == OVER_NVLINK:
        problem = _left_nvlink(job, inventory, hosts)
        return Result(problem=problem) if problem else result
    if job.benchmark == "site_all_reduce" and any(host.clique_size for host in hosts.values()):
        # Within a clique nothing need cross the network, and between cliques not from every node.
        problem = fell_back(text, {name: host for name, host in hosts.items() if host.via_net})
        return Result(problem=problem) if problem else result
    if not hosts and keeps_no_log(inventory, job):
        return replace(result, unproven_nodes=job.nodes)
    if problem := wrong_path(text, job, inventory, hosts):
        return Result(problem=problem)
    if not all(host.hcas for host in hosts.values()):
        return replace(result, note="NCCL's log lists no HCAs, so only the speed shows that all took part")
    return result


def _left_nvlink(job: Request, inventory: Inventory, hosts: Hosts) -> Problem | None:
    """NCCL takes the network without a word when one rank cannot join the clique."""
    if not hosts:
        return Problem("NCCL logged nothing, so nothing shows that it used NVLink", "benchmark-invalid")
    size, ranks = max(host.clique_size for host in hosts.values()), inventory.ranks(job.nodes)
    if size == ranks:
        return None
    how = f"a clique of {size} of the {ranks} ranks" if size else "multi-node NVLink off"
    return Problem(f"NCCL ran with {how}, and so used the network", "nvlink-fallback", fault=True)


def wrong_path(text: str, job: Request, inventory: Inventory, hosts: Hosts) -> Problem | None:
    if problem := fell_back(text, hosts):
        return problem
    if silent := [name for name in job.nodes if name not in hosts or not hosts[name].via_net]:
        message = f"NCCL's log does not show that {fold(silent)} used the network"
        return Problem(message, "benchmark-invalid")
    if job.benchmark != "site_all_reduce" and (problem := _wrong_hcas(job, inventory, hosts)):
        return problem
    return _staged(inventory, {n: host for n, host in hosts.items() if inventory.nodes[n].expect.gpudirect})


def fell_back(text: str, hosts: Hosts) -> Problem | None:
    if not (on_tcp := [name for name, host in hosts.items() if host.transport == "socket"]):
        return None
    causes = (cause for match in signatures.match(text) for cause in match.signature.causes)
    cause = next((cause for cause in causes if cause.startswith("socket-fallback")), "socket-fallback")
    without_devices = [name for name in on_tcp if not (hosts[name].hcas or hosts[name].provider)]
    host = hosts[on_tcp[0]]
    behind = "" if host.network == "Socket" else f" behind the plugin {host.network or 'for libfabric'}"
    message = f"NCCL fell back to TCP sockets{behind}, so the run did not use the RDMA fabric"
    return Problem(message, cause, fault=True, at=tuple(map(Subject, without_devices or on_tcp)))


def _wrong_hcas(job: Request, inventory: Inventory, hosts: Hosts) -> Problem | None:
    for name, host in hosts.items():
        declared = {f"{hca}:{port}" for hca, port in hcas_of(inventory.nodes[name], job)}
        listed = {_declared_name(port, declared) for port in host.hcas}
        if inventory.document.nccl.pods_name_their_hcas:
            if listed and len(listed) != len(declared):
                cause = "nccl-hca-unused" if len(listed) < len(declared) else "storage-nic-selected"
                message = (
                    f"NCCL used {len(listed)} HCAs in the node's pod, and there are {len(declared)} rails"
                )
                return Problem(message, cause, True, (Subject(name),))
            continue
        if listed and (unused := sorted(declared - listed)):
            return Problem(f"NCCL did not use {', '.join(unused)}", "nccl-hca-unused", True, (Subject(name),))
        if extra := sorted(listed - declared):
            message = f"NCCL also used {', '.join(extra)}"
            return Problem(message, "storage-nic-selected", True, (Subject(name),))
    return None


def _declared_name(listed: str, declared: Collection[str]) -> str:
    """`mlx5_0_tag:1` is a view of `mlx5_0:1`, but `mlx5_01:1` is another device."""
    if listed in declared:
        return listed
    bare = (
        listed[:start] + listed[suffix.end() :]
        for start in range(len(listed))
        if (suffix := _SUFFIX.match(listed, start))
    )
    return next((port for port in bare if port in declared), listed)


def _staged(inventory: Inventory, hosts: Hosts) -> Problem | None:
    if nodes := [name for name, host in hosts.items() if not host.gdrdma]:
        message = "NCCL staged its data through host memory: no channel used GPUDirect RDMA"
        if all(inventory.nodes[name].expect.gpu_hca_distance in _STAGED_BY_DESIGN for name in nodes):
            message += (
                ". NCCL may do so by design where HCAs are this far from their GPUs: "
                "set NCCL_NET_GDR_LEVEL in nccl.env, or `expect.gpudirect: false`"
            )
        return Problem(message, "peermem-missing", True, tuple(map(Subject, nodes)), suspected=True)
    places: dict[Subject, str] = {}
    for name, host in hosts.items():
        node = inventory.nodes[name]
        labels = {f"{port.hca}:{port.number}": port.label for port in node.rails}
        labels = {} if inventory.document.nccl.pods_name_their_hcas else labels
        for hca in host.staged_hcas if node.expect.gpu_hca_distance not in _STAGED_BY_DESIGN else ():
            label = labels.get(_declared_name(hca, labels))
            places[Subject(name, label)] = f"{name} {label or hca}"
    if not places:
        return None
    where = ", ".join(list(places.values())[:8])
    message = f"NCCL sent through host memory on {where}, while the other HCAs used GPUDirect RDMA"
    return Problem(message, "nccl-hca-staged", True, tuple(places))
