"""What NCCL logs while it starts, and why it fails to."""

from typing import NamedTuple

from railcheck.simulator import chance
from railcheck.simulator.model.datacentre import Model
from railcheck.simulator.model.network import Gid, Port
from railcheck.simulator.traffic import reach
from railcheck.simulator.traffic.collective import Member, ring_hops, uses_rdma

_SYSTEM_ERROR = "unhandled system error (run with NCCL_DEBUG=INFO for details)"
_REMOTE_ERROR = "remote process exited or there was a network error"
_INVALID_USAGE = "invalid usage (run with NCCL_DEBUG=WARN for details)"


class Failure(NamedTuple):
    member: Member
    warning: str
    result: str


def first_pid(member: Member) -> int:
    return 20000 + chance.bits(member.hostname, 14)


def _prefix(member: Member) -> str:
    pid = first_pid(member)
    return f"{member.hostname}:{pid}:{pid} [0]"


def warning_line(failure: Failure) -> str:
    return f"\n{_prefix(failure.member)} {failure.warning}\n"


def info_lines(members: list[Member]) -> str:
    """Those of each host's first rank."""
    text, first_rank, total = "", 0, sum(member.ranks for member in members)
    rdma = uses_rdma(members)
    for member in members:
        versions = member.node.versions
        lines = [f"NCCL version {versions.nccl}+cuda{versions.cuda}", *_network_lines(member)]
        if len(members) > 1:
            route = f"NET/IB/0{'/GDRDMA' * member.gpudirect}" if rdma else "NET/Socket/0"
            next_rank = (first_rank + member.ranks) % total
            lines.append(f"Channel 00/0 : {first_rank}[0] -> {next_rank}[0] [send] via {route}")
        elif total > 1:
            lines.append("Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM")
        if member.env.get("NCCL_DEBUG", "").upper() in ("INFO", "TRACE"):
            prefix = _prefix(member)
            text += "".join(f"{prefix} NCCL INFO {line}\n" for line in lines)
        first_rank += member.ranks
    return text


def _network_lines(member: Member) -> list[str]:
    bootstrap = f"{member.node.management.name}:{member.node.management_ip}<0>"
    if not member.found_ports:
        return ["NET/IB : No device found.", f"NET/Socket : Using [0]{bootstrap}", "Using network Socket"]
    devices = " ".join(
        f"[{index}]{port.hca.name}:{port.number}/{'RoCE' if port.link_layer == 'ethernet' else 'IB'}"
        for index, port in enumerate(member.found_ports)
    )
    return [f"NET/IB : Using {devices} [RO]; OOB {bootstrap}", "Using network IB"]


def start_up_failure(model: Model, members: list[Member]) -> Failure | None:
    for member in members:
        if member.env.get("NCCL_NET", "").upper() == "IB" and not member.found_ports:
            return Failure(member, "net.cc:579 NCCL WARN Failed to initialize any NET plugin", _INVALID_USAGE)
        if member.node.versions.nccl != members[0].node.versions.nccl:
            return Failure(member, "init.cc:871 NCCL WARN Mismatched NCCL version detected", _INVALID_USAGE)
    if len(members) == 1 or not uses_rdma(members):
        return None
    by_node = {member.node: member for member in members}
    for sender, receiver in ring_hops(members):
        one, other = sender.port, receiver.port
        if failure := _hop_failure(model, by_node[one.hca.node], one, by_node[other.hca.node], other):
            return failure
    return None


def _hop_failure(model: Model, member: Member, one: Port, peer: Member, other: Port) -> Failure | None:
    verbs = "misc/ibvwrap.cc:190 NCCL WARN Call to"
    if member.node.memlock_kb is not None:
        return Failure(
            member, f"{verbs} ibv_reg_mr_iova2 failed with error Cannot allocate memory", _SYSTEM_ERROR
        )
    if not reach.can_connect(model, one, other, (_gid(member, one), _gid(peer, other))):
        return Failure(member, f"{verbs} ibv_modify_qp failed with error Connection timed out", _SYSTEM_ERROR)
    indexes = int(member.env.get("NCCL_IB_PKEY", 0)), int(peer.env.get("NCCL_IB_PKEY", 0))
    if reach.drops_packets(one, other, 2**20, indexes):
        warning = (
            f"transport/net_ib.cc:1698 NCCL WARN NET/IB: Got completion from peer {peer.node.management_ip}"
            f"<41522> with status=12 opcode=0 len=0 vendor err 129 (Send) hca {one.hca.name}"
        )
        return Failure(member, warning, _REMOTE_ERROR)
    return None


def _gid(member: Member, port: Port) -> Gid | None:
    if port.link_layer == "infiniband":
        return None
    index = int(member.env.get("NCCL_IB_GID_INDEX", -1))
    return port.gids.get(reach.best_gid_index(port) if index < 0 else index)
