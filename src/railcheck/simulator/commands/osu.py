"""`osu_bw` between two ranks."""

from railcheck.simulator.commands.call import Result, failure, hang
from railcheck.simulator.commands.options import Options
from railcheck.simulator.model.datacentre import Model
from railcheck.simulator.model.impairment import combined_factor
from railcheck.simulator.model.node import Port
from railcheck.simulator.traffic import reach
from railcheck.simulator.traffic.collective import Member
from railcheck.simulator.traffic.flow import End, Flow

_OPTIONS = Options("-m|--message-size= -d|--accelerator= -i|--iterations= -x|--warmup=")
_TCP_GBPS = 9.0
_MESSAGES_PER_S = 4e6


def run(model: Model, argv: tuple[str, ...], members: list[Member]) -> Result:
    flags, buffers = _OPTIONS.parse(argv)
    if sum(member.processes for member in members) != 2:
        return failure("This test requires exactly two processes")
    cuda = flags.get("-d") == "cuda"
    on_gpu = cuda and "D" in buffers
    if on_gpu and any(member.node.cuda_error for member in members):
        return failure("Error initializing accelerator")
    gbps = _gbps(model, members[0], members[-1], on_gpu)
    if gbps is None:
        return hang()
    first, _, last = flags.get("-m", "").rpartition(":")
    sizes = [2**n for n in range(31) if int(first or 1) <= 2**n <= int(last or 2**22)]
    place = "DEVICE (D)" if on_gpu else "HOST (H)"
    return Result(
        f"# OSU MPI{'-CUDA' * cuda} Bandwidth Test v7.3\n"
        + f"# Send Buffer on {place} and Receive Buffer on {place}\n" * cuda
        + "# Size      Bandwidth (MB/s)\n"
        + "".join(f"{size:<10}{min(gbps * 125, size * _MESSAGES_PER_S / 1e6):20.2f}\n" for size in sizes),
        duration_s=4,
    )


def _gbps(model: Model, sender: Member, receiver: Member, on_gpu: bool) -> float | None:
    """None if it hangs."""
    one, other = _end(sender, on_gpu), _end(receiver, on_gpu)
    if one is None or other is None:
        return _TCP_GBPS
    ports = one.port, other.port
    gids = one.port.gids[reach.best_gid_index(one.port)], other.port.gids[reach.best_gid_index(other.port)]
    if not reach.can_connect(model, *ports, gids) or reach.drops_packets(*ports, 2**20, (0, 0)):
        return None
    attempt = model.attempt(f"osu_bw {one.port.identity} {other.port.identity} {on_gpu}")
    flow = Flow(model, one, other, attempt)
    slowed = min(combined_factor(member.node.mpi_impairments, attempt) for member in (sender, receiver))
    return None if flow.hangs else flow.gbps(queue_pairs=2) * slowed


def _end(member: Member, on_gpu: bool) -> End | None:
    node = member.node
    port = next((port for port in node.rails if port.state == "ACTIVE" and _allowed(member, port)), None)
    if port is None or not node.verbs_hcas:
        return None
    near = (gpu for gpu in node.gpus if gpu.pci.switch is port.hca.pci.switch)
    return End(port, next(near, node.gpus[0]) if on_gpu else None)


def _allowed(member: Member, port: Port) -> bool:
    devices = member.env.get("UCX_NET_DEVICES", "all")
    return devices == "all" or f"{port.hca.name}:{port.number}" in devices.split(",")
