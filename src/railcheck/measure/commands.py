"""The commands that carry out a request."""

import posixpath
from contextlib import suppress
from dataclasses import dataclass, replace

from railcheck.inventory.model import Inventory, PortSpec
from railcheck.judge.benchmarks import COLLECTIVES, is_mpi, largest_bytes
from railcheck.judge.checking import NotChecked
from railcheck.judge.collectives import hcas_of
from railcheck.judge.facts import Port
from railcheck.judge.records import Collective
from railcheck.measure.launchers import Job
from railcheck.remote.protocol import Command
from railcheck.tools import nccl_log, nccl_tests, osu, perftest

_SETUP_S = 30
_UNTIMED_RUN_S = 600
_FIRST_BYTES = 2**20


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
    limit_s = (options.duration_s or (_UNTIMED_RUN_S if options.all_sizes else 60)) + _SETUP_S
    # CUDA would otherwise number the GPUs by speed, and nvidia-smi numbers them by bus.
    env = {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"} if end.gpu_pci else {}
    if server is None:  # It must outlive a client that first tries an address that does not answer.
        return Command(argv, 2 * limit_s + _SETUP_S, env, cpus=end.cpus, listens_on=tcp_port)
    return Command(argv, limit_s, env, cpus=end.cpus)


def job_for(inventory: Inventory, request: Collective) -> Job:
    nccl = inventory.document.nccl
    if is_mpi(request):
        argv = osu.argv(nccl.osu_bw or "osu_bw", cuda=request.benchmark == "mpi_gpu")
        return Job(request.nodes, argv, env=nccl.env, site_mpi=True, timeout_s=nccl.timeout_s)
    gpus = inventory.gpus_per_node(request.nodes)
    last_bytes = largest_bytes(request, gpus, inventory.document)
    binary = posixpath.join(nccl.bin_dir or "", COLLECTIVES[request.benchmark].program + nccl.suffix)
    argv = nccl_tests.argv(binary, first_bytes=min(_FIRST_BYTES, last_bytes), last_bytes=last_bytes)
    # The log goes to stderr, where it cannot land inside a row of the table.
    env = nccl.env | {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": "INIT,NET", "NCCL_DEBUG_FILE": "/dev/stderr"}
    node_env: dict[str, dict[str, str]] = {}
    if len(request.nodes) > 1 and request.benchmark != "site_all_reduce":
        env |= _fabric_settings(inventory)
        lists = {name: nccl_log.hca_list(hcas_of(inventory.nodes[name], request)) for name in request.nodes}
        if len(set(lists.values())) == 1:
            env["NCCL_IB_HCA"] = lists[request.nodes[0]]
        else:
            env.pop("NCCL_IB_HCA", None)
            node_env = {name: {"NCCL_IB_HCA": hcas} for name, hcas in lists.items()}
    return Job(request.nodes, argv, gpus, env, node_env, timeout_s=nccl.timeout_s, thin=nccl_log.THIN)


def _fabric_settings(inventory: Inventory) -> dict[str, str]:
    """A tree, or NVLink between nodes, would report bandwidth that never crossed the rails."""
    settings = {"NCCL_ALGO": "Ring", "NCCL_MNNVL_ENABLE": "0"}
    fabric = inventory.document.fabric
    if fabric.traffic_class is not None:
        settings["NCCL_IB_TC"] = str(fabric.traffic_class)
    return settings
