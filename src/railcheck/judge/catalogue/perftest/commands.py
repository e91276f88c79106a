"""How perftest is run: its options, what it needs, and the command for each end."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

from railcheck.inventory.model import PortSpec
from railcheck.inventory.schema import Document
from railcheck.judge.benchmark import ServerAndClient, Task
from railcheck.judge.blockers import require_usable
from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import Gpu, Port
from railcheck.judge.facts.caching import if_known
from railcheck.judge.spines import is_hashed, spans_leaves
from railcheck.judge.subject import Subject
from railcheck.remote.protocol import Command
from railcheck.tools import perftest

_SETUP_S = 30
_MOST_QUEUE_PAIRS_KEPT = 8
_SLOWEST_SHARE = 0.25
"""A port that runs at this share of its speed still gets a figure, which tells more than a time-out."""
_SLOW_ROUND_TRIP_S = 200e-6


def options_for(program: str, document: Document) -> perftest.Options:
    """Those that every run has."""
    fabric = document.fabric
    traffic_class = fabric.traffic_class if fabric.link_layer == "ethernet" else None
    return perftest.Options(program, traffic_class=traffic_class, service_level=fabric.service_level)


def for_hashing(options: perftest.Options, task: Task) -> perftest.Options:
    """Few queue pairs would share uplinks by chance, and the figure would not be the port's."""
    document = task.inventory.document
    if options.latency or not is_hashed(document.fabric, task.ports[0].spec):
        return options
    fewest = document.rdma.hashed_queue_pairs if spans_leaves(task, task.request.ends) else 1
    return replace(options, queue_pairs=max(options.queue_pairs or 1, fewest))


def client_sends(options: perftest.Options) -> bool:
    """A read pulls data from the server."""
    return options.tool != "ib_read_bw"


def server_and_client(options: perftest.Options, task: Task, *, on_gpu: bool) -> ServerAndClient:
    ends = [_Endpoint.of(port, on_gpu=on_gpu) for port in task.ports]
    client, server = ends if client_sends(options) else reversed(ends)
    commands = partial(_command, options, server), partial(_command, options, client)
    return ServerAndClient(client_sends(options), *commands, perftest.missed_its_server)


def require_perftest(port: Port) -> None:
    _ = port.node.perftest_flags


def require_gpudirect(port: Port) -> None:
    if "--use_cuda" not in port.node.perftest_flags:
        message = "perftest was built without CUDA, so it cannot use GPU memory"
        raise NotChecked(message, cause="perftest-no-cuda", at=Subject(port.node.name))
    gpu = port.gpu
    if (
        if_known(lambda: port.node.gpudirect) == "dmabuf"
        and "--use_cuda_dmabuf" not in port.node.perftest_flags
    ):
        message = "the node offers GPU memory only through dma-buf, and its perftest lacks --use_cuda_dmabuf"
        raise NotChecked(message, cause="perftest-no-dmabuf", at=Subject(port.node.name))
    if _has_data_direct(gpu) and "--use_data_direct" not in port.node.perftest_flags:
        message = "the HCA reaches its GPU by Data Direct, and perftest lacks --use_data_direct"
        raise NotChecked(message, cause="perftest-no-data-direct", at=Subject(port.node.name))
    # Beside one GPU that is hung or in MIG mode, CUDA may not start on any.
    for each in port.node.gpus:
        require_usable(each)
    rails = sum(rail.spec.gpus[:1] == port.spec.gpus[:1] for rail in port.node.rails)
    if gpu and gpu.status.exclusive and rails > 1:
        message = f"GPU {gpu.index}: compute mode is Exclusive_Process, but {rails} rails use it at once"
        raise NotChecked(message, cause="compute-mode", at=gpu.subject)


def _has_data_direct(gpu: Gpu | None) -> bool:
    return bool(gpu and if_known(lambda: gpu.dma_function))


def transfer_seconds(options: perftest.Options, rate_gbps: float) -> float:
    """Of a bandwidth run on healthy hardware."""
    if not options.all_sizes:
        return options.duration_s or 0
    gigabits = 2 * perftest.LARGEST_BYTES * 8 / 1e9 * (options.iterations or 0) * (options.queue_pairs or 1)
    return gigabits / rate_gbps


def time_limit_s(options: perftest.Options, rate_gbps: float) -> int:
    if options.latency:
        return max(60, math.ceil((options.iterations or 0) * _SLOW_ROUND_TRIP_S))
    if options.all_sizes:
        return max(600, math.ceil(transfer_seconds(options, rate_gbps) / _SLOWEST_SHARE))
    return options.duration_s or 60


@dataclass(frozen=True, slots=True)
class _Endpoint:
    """One end of a transfer. All but `spec` is read from the node."""

    spec: PortSpec
    gid_index: int | None = None
    pkey_index: int | None = None
    cpus: str = ""
    offered: frozenset[str] | None = None
    gpu_pci: str | None = None
    dmabuf: bool = False
    data_direct: bool = False

    @classmethod
    def of(cls, port: Port, *, on_gpu: bool) -> "_Endpoint":
        if port.node.lost:  # A plan only prints the indices, so words can stand in for them.
            gid = cast(int, "GID") if port.spec.link_layer == "ethernet" else None
            pkey = cast(int, "PKEY") if port.spec.pkey is not None else None
            return cls(port.spec, gid, pkey, gpu_pci="GPU_PCI" if on_gpu else None)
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
            port.spec.cpus or port.local_cpus,
            flags,
            gpu.pci if gpu else None,
            dmabuf,
            _has_data_direct(gpu),
        )


def _command(options: perftest.Options, end: _Endpoint, tcp_port: int, server: str | None = None) -> Command:
    """The client's or, without `server`, the server's."""
    argv = perftest.argv(
        replace(options, cuda_bus_id=end.gpu_pci, dmabuf=end.dmabuf, data_direct=end.data_direct),
        hca=end.spec.hca,
        port=end.spec.number,
        tcp_port=tcp_port,
        gid_index=end.gid_index,
        pkey_index=end.pkey_index,
        server=server,
        offered=end.offered,
        cuda_index=end.spec.gpus[0] if end.spec.gpus else None,
    )
    limit_s = time_limit_s(options, end.spec.rate_gbps) + _SETUP_S
    # CUDA would otherwise number the GPUs by speed, and nvidia-smi numbers them by bus.
    env = {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"} if end.gpu_pci else {}
    thin = perftest.THIN if (options.queue_pairs or 1) > _MOST_QUEUE_PAIRS_KEPT else ""
    shared = partial(Command, argv, env=env, cpus=end.cpus, thin=thin, place="image")
    if server is None:  # It must outlive a client that first tries an address that does not answer.
        return shared(2 * limit_s + _SETUP_S, listens_on=tcp_port)
    return shared(limit_s)
