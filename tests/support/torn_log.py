"""A model-written log in NCCL's form, torn as mpirun does at worst: every rank at each 4,096 bytes."""

import random

from railcheck.remote.runner import settings
from railcheck.remote.runner.commands import Capture
from railcheck.remote.wire import MAX_OUTPUT_BYTES
from railcheck.tools.nccl_log import Host

HCAS = tuple(f"mlx5_{number}:1" for number in range(8))
HEALTHY = Host("IB", HCAS, via_net=True, gdrdma=True, staged=False, version="2.28.9")

_PIECE_BYTES = 4096
_CHANNELS = 32
_RANKS_AT_ONCE = 256


def host_name(number):
    return f"pod-a-gpu{number:04}"


def pieces(job, seed=0):
    """What the job's ranks write to stderr under its settings."""
    chance, ranks = random.Random(seed), len(job.nodes) * job.processes_per_node
    for first in range(0, ranks, _RANKS_AT_ONCE):
        logs = [_log(job, rank, ranks, chance) for rank in range(first, min(ranks, first + _RANKS_AT_ONCE))]
        for start in range(0, max(map(len, logs)), _PIECE_BYTES):
            chance.shuffle(logs)
            yield from (log[start : start + _PIECE_BYTES] for log in logs)


def thinned(job, stream):
    """Through the filter that runs on the node."""
    settings.setdefault("max_output_bytes", MAX_OUTPUT_BYTES)
    capture = Capture(job.thin)
    for piece in stream:
        capture.add(piece)
    assert not capture.flooded()
    return capture.data().decode()


def _log(job, rank, ranks, chance):
    if job.env["NCCL_DEBUG"] != "INFO":
        return b"NCCL version 2.28.9+cuda13.0\n" * (rank == 0)
    host, gpu = divmod(rank, 8)
    pid = chance.randrange(1000, 4_000_000)
    prefix = f"{host_name(host)}:{pid}:{pid + 90} [{gpu}] NCCL INFO "
    return "".join(f"{prefix}{line}\n" for line in _lines(job, rank, ranks, chance)).encode()


def _lines(job, rank, ranks, chance):
    host, gpu = divmod(rank, 8)
    # A varying start puts the tears everywhere, on the lines that matter too.
    for _ in range(chance.randrange(20, 60)):
        yield f"comm {chance.getrandbits(48):#x} rank {rank} nranks {ranks} cudaDev {gpu} - Init START"
    yield "NCCL version 2.28.9+cuda13.0"
    if "NET" in job.env["NCCL_DEBUG_SUBSYS"]:
        yield from (f"NET/IB: [{n}] mlx5_{n}:uverbs{n}:1/IB provider=Mlx5 speed=400000" for n in range(8))
    devices = " ".join(f"[{number}]{hca}/IB" for number, hca in enumerate(HCAS))
    yield f"NET/IB : Using {devices} [RO]; OOB eth0:10.0.{host // 256}.{host % 256}<0>"
    yield "Using network IB"
    yield "Trees " + " ".join(f"[{n}] {rank + 1}/-1/-1->{rank}->{rank - 1}" for n in range(_CHANNELS))
    if job.argv[0].endswith("alltoall_perf"):
        crossing = [(n, peer) for peer in range(ranks) if peer // 8 != host for n in range(2)]
    else:
        crossing = [(n, (rank + 8) % ranks) for n in range(gpu, _CHANNELS, 8)]
    for n, peer in crossing:
        yield f"Channel {n:02}/0 : {peer}[{peer % 8}] -> {rank}[{gpu}] [receive] via NET/IB/{gpu}/GDRDMA"
        yield f"Channel {n:02}/0 : {rank}[{gpu}] -> {peer}[{peer % 8}] [send] via NET/IB/{gpu}/GDRDMA"
    for n in range(_CHANNELS):
        yield f"Channel {n:02}/0 : {rank}[{gpu}] -> {rank + 1}[{(gpu + 1) % 8}] via P2P/CUMEM"
    yield "Connected all rings, use ring PXN 0 GDR 1"
