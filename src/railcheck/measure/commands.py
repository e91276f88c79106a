"""The commands that carry out a request."""

import posixpath
import re
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace

from railcheck.inventory.model import Inventory, PortSpec
from railcheck.judge.benchmarks import COLLECTIVES, is_mpi, keeps_no_log
from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import Node, Port
from railcheck.judge.facts.caching import if_known
from railcheck.judge.nccl_path import hcas_of
from railcheck.judge.records import Collective
from railcheck.judge.sizes import job_time_limit_s, largest_bytes, transfer_time_limit_s
from railcheck.measure.launchers import Job
from railcheck.measure.readiness import Readiness
from railcheck.remote.protocol import Command
from railcheck.tools import nccl_log, nccl_tests, osu, perftest

_SETUP_S = 30
_FIRST_BYTES = 2**20
_FIRST_NCCL_TO_CHOOSE_A_GID = (2, 21)


@dataclass(frozen=True, slots=True)
class Endpoint:
    """One end of a transfer. All but `spec` is read from the node."""

    spec: PortSpec
    gid_index: int | None = None
    pkey_index: int | None = None
    cpus: str = ""
    offered: frozenset[str] | None = None
    gpu_pci: str | None = None
    dmabuf: bool = False

    @classmethod
    def of(cls, port: Port, *, on_gpu: bool) -> "Endpoint":
        gpu = port.gpu if on_gpu else None
        dmabuf = False
        if gpu:
            with suppress(NotChecked):
                dmabuf = port.node.gpudirect == "dmabuf"
        flags = port.node.perftest_flags
        return cls(
            port.spec,
            port.gid_index,
            port.pkey_index,
            port.local_cpus,
            flags,
            gpu.pci if gpu else None,
            dmabuf,
        )


def perftest_command(options: perftest.Options, end: Endpoint, tcp_port: int, server: str | None) -> Command:
    """The client's or, without `server`, the server's."""
    argv = perftest.argv(
        replace(options, cuda_bus_id=end.gpu_pci, dmabuf=end.dmabuf) if end.gpu_pci else options,
        hca=end.spec.hca,
        port=end.spec.number,
        tcp_port=tcp_port,
        gid_index=end.gid_index,
        pkey_index=end.pkey_index,
        server=server,
        offered=end.offered,
        cuda_index=end.spec.gpus[0] if end.spec.gpus else None,
    )
    limit_s = transfer_time_limit_s(options, end.spec.rate_gbps) + _SETUP_S
    # CUDA would otherwise number the GPUs by speed, and nvidia-smi numbers them by bus.
    env = {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"} if end.gpu_pci else {}
    if server is None:  # It must outlive a client that first tries an address that does not answer.
        return Command(argv, 2 * limit_s + _SETUP_S, env, cpus=end.cpus, listens_on=tcp_port)
    return Command(argv, limit_s, env, cpus=end.cpus)


def job_for(inventory: Inventory, request: Collective, readiness: Readiness | None = None) -> Job:
    """Without `readiness`, from the inventory alone."""
    nccl, fleet = inventory.document.nccl, readiness.fleet if readiness else None
    timeout_s = job_time_limit_s(inventory, request, fleet)
    if is_mpi(request):
        argv = osu.argv(nccl.osu_bw or "osu_bw", cuda=request.benchmark == "mpi_gpu")
        return Job(request.nodes, argv, env=nccl.env, site_mpi=True, timeout_s=timeout_s)
    last_bytes = largest_bytes(inventory, request, fleet)
    binary = posixpath.join(nccl.bin_dir or "", COLLECTIVES[request.benchmark].program + nccl.suffix)
    argv = nccl_tests.argv(binary, first_bytes=min(_FIRST_BYTES, last_bytes), last_bytes=last_bytes)
    level = "WARN" if keeps_no_log(inventory, request) else "INFO"
    # The log goes to stderr, where it cannot land inside a row of the table.
    log = {"NCCL_DEBUG": level, "NCCL_DEBUG_SUBSYS": "INIT", "NCCL_DEBUG_FILE": "/dev/stderr"}
    nodes = _leaf_by_leaf(request.nodes, readiness) if readiness else request.nodes
    settings = {name: _settings(inventory, request, name, readiness) | log for name in nodes}
    env = {
        key: value
        for key, value in settings[nodes[0]].items()
        if all(theirs.get(key) == value for theirs in settings.values())
    }
    node_env = {name: {key: own[key] for key in own if key not in env} for name, own in settings.items()}
    node_env = node_env if any(node_env.values()) else {}
    gpus = inventory.gpus_per_node(nodes)
    return Job(nodes, argv, gpus, env, node_env, timeout_s=timeout_s, thin=nccl_log.THIN)


def _leaf_by_leaf(nodes: tuple[str, ...], readiness: Readiness) -> tuple[str, ...]:
    """NCCL's ring follows the ranks, and then leaves each leaf once, which thin uplinks can carry."""
    if len(nodes) <= 2 or readiness.fleet.inventory.document.fabric.oversubscription == 1:
        return nodes
    by_leaf: defaultdict[str | None, list[str]] = defaultdict(list)
    for name in nodes:
        by_leaf[readiness.leaf((name, 0))].append(name)
    return tuple(name for names in by_leaf.values() for name in names)


def _settings(
    inventory: Inventory, job: Collective, name: str, readiness: Readiness | None
) -> dict[str, str]:
    site, fabric = inventory.document.nccl.env, inventory.document.fabric
    hcas = hcas_of(inventory.nodes[name], job)
    if job.benchmark == "site_all_reduce" or not hcas:
        return site
    listed = {"NCCL_IB_HCA": nccl_log.hca_list(hcas)}
    if len(job.nodes) == 1:
        # NCCL 2.24 and 2.25 abort on a storage card with one InfiniBand and one Ethernet port.
        return listed | site
    # A tree, or NVLink between nodes, would report bandwidth that never crossed the rails.
    settings = site | {"NCCL_ALGO": "Ring", "NCCL_MNNVL_ENABLE": "0"}
    if fabric.traffic_class is not None:
        settings["NCCL_IB_TC"] = str(fabric.traffic_class)
    if fabric.service_level is not None:
        settings["NCCL_IB_SL"] = str(fabric.service_level)
    if readiness and (index := _gid_index_for_old_nccl(readiness.fleet.node(name))) is not None:
        settings.setdefault("NCCL_IB_GID_INDEX", str(index))
    return settings | listed


def _gid_index_for_old_nccl(node: Node) -> int | None:
    """An old NCCL takes index 0, a link-local GID that no router forwards."""
    if node.inventory.document.nccl.launcher == "kubernetes":
        return None  # A pod has its own GID table.
    version = if_known(lambda: node.version("nccl"))
    if version and tuple(map(int, re.findall(r"\d+", version))) >= _FIRST_NCCL_TO_CHOOSE_A_GID:
        return None
    indexes: Counter[int | None] = Counter()
    for port in node.rails:
        with suppress(NotChecked):
            indexes[port.gid_index] += 1
    # One index serves all ports, so where they differ an NCCL of unknown age is left to choose.
    return indexes.most_common(1)[0][0] if indexes and (version or len(indexes) == 1) else None
