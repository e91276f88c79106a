"""Reads nodes of which nothing is known but their names. Nothing is changed, and no node is claimed."""

import re
from dataclasses import replace
from pathlib import Path

from railcheck.bringup import routing
from railcheck.bringup.discover import programs
from railcheck.inventory.model import Inventory, NodeSpec, PortSpec
from railcheck.inventory.names import check_name
from railcheck.inventory.problems import Problems
from railcheck.inventory.schema import Expect
from railcheck.judge.facts import Fleet, keys, reads
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.evidence import Evidence
from railcheck.judge.records import NodeRecord
from railcheck.measure.gathering import ask, probe_replies, read_facts
from railcheck.remote.protocol import Batch, Cluster

GPU_CLASS, NVSWITCH_CLASS = "0x03", "0x0680"

_LINK_LAYER = re.compile(rf"{keys.RDMA_DEVICES}/([^/]+)/ports/(\d+)/link_layer")
_NVIDIA = "0x10de"
_FIRST_LOOK = Batch(
    reads=(
        f"{keys.RDMA_DEVICES}/*/ports/*/link_layer",
        *(f"{keys.PCI_DEVICES}/*/{name}" for name in ("vendor", "class")),
    ),
    links=(f"{keys.RDMA_DEVICES}/*/device/physfn", *programs.LINKS),
    run={
        reads.NVIDIA_SMI.key: reads.NVIDIA_SMI.command(),
        reads.MPI.key: reads.MPI.command(),
        **routing.COMMANDS,
    },
)


def survey(cluster: Cluster, hosts: Inventory) -> Fleet:
    """Each node is viewed as if it declared, as rails, all the ports and GPUs that it shows."""
    records = ask(cluster, dict.fromkeys(hosts.nodes, _FIRST_LOOK))
    nodes = {name: _as_it_shows(spec, records[name]) for name, spec in hosts.nodes.items()}
    # The versions must be those of the programs that a run will use.
    nccl = programs.find_programs(Fleet(hosts, records).nodes)
    nccl = hosts.document.nccl if hosts.document.node_pods else nccl
    inventory = replace(hosts, nodes=nodes, document=hosts.document.model_copy(update={"nccl": nccl}))
    for name, record in read_facts(cluster, inventory, dict.fromkeys(nodes, "")).items():
        records[name].merge(record)
    for replies in probe_replies(cluster, inventory, records, {"ib-fabric": ()}):
        for name, record in replies.items():
            records[name].merge(record)
    return Fleet(inventory, records)


def is_declarable(name: str) -> bool:
    """Whether an inventory can hold this name of an HCA or an interface."""
    return check_name(name, (), Problems(Path()))


def _as_it_shows(spec: NodeSpec, record: NodeRecord) -> NodeSpec:
    if record.lost:
        return spec
    found = [
        (match[1], int(match[2]), layer)
        for path, layer in record.files.items()
        if (match := _LINK_LAYER.fullmatch(path))
        and is_declarable(match[1])
        and f"{keys.RDMA_DEVICES}/{match[1]}/device/physfn" not in record.links
    ]
    ports = tuple(
        PortSpec(spec.name, hca, number, rail, "infiniband" if layer == "InfiniBand" else "ethernet", 0)
        for rail, (hca, number, layer) in enumerate(sorted(found))
    )
    # Expecting NVLinks and Fabric Manager makes the survey look for them, and a domain for IMEX.
    expect = Expect(gpus=_gpu_count(spec.name, record), nvlinks=1, fabric_manager=True)
    return replace(spec, rails=ports, expect=expect, nvlink_domain="any")


def _gpu_count(name: str, record: NodeRecord) -> int:
    """Without a working driver the bus still shows the GPUs, and the draft must not lose them."""
    if report := if_known(lambda: Evidence(name, record).read(reads.NVIDIA_SMI)):
        return len(report.gpus)
    return nvidia_devices(record, GPU_CLASS)


def nvidia_devices(record: NodeRecord, pci_class: str) -> int:
    """How many the bus shows."""
    return sum(
        kind.startswith(pci_class) and record.files.get(path.removesuffix("class") + "vendor") == _NVIDIA
        for path, kind in record.files.items()
        if path.endswith("/class")
    )
