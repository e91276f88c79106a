"""What NCCL logs while it starts, and why it fails to."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from railcheck.simulator import chance
from railcheck.simulator.model.datacentre import Model
from railcheck.simulator.model.network import Gid
from railcheck.simulator.model.node import Port
from railcheck.simulator.traffic import reach
from railcheck.simulator.traffic.collective import Member, cliques, ring_hops, uses_rdma

_SYSTEM_ERROR = "unhandled system error (run with NCCL_DEBUG=INFO for details)"
_REMOTE_ERROR = "remote process exited or there was a network error"
_INVALID_USAGE = "invalid usage (run with NCCL_DEBUG=WARN for details)"


class _Form(NamedTuple):
    network: str
    found: str = "NET/IB : Using {devices} [RO]; OOB {bootstrap}"
    device: str = "{name}:{port}"
    gdrdma: str = "/GDRDMA"
    torn: bool = False


# A real job has one network. Here the nodes differ, so that every run meets several.
_FORMS = (
    _Form("IBext_v8"),
    _Form("NCCL RDMA Plugin v10", torn=True),
    _Form("SPCX", "NET/SPCX : Using {devices} [RO]; OOB {bootstrap}"),
    _Form("IB", device="{name}_dma:{port}", gdrdma="/GDRDMA(PCI)"),
    _Form("gIB", device="{name}:{port}:{index}:0"),
    _Form("Libfabric", "NET/OFI Selected provider is verbs;ofi_rxm, fabric is IB-0xfe80 (found 8 nics)"),
    _Form("IB"),
)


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


def info_lines(model: Model, members: list[Member]) -> str:
    return "".join(info_by_member(model, members))


def info_by_member(model: Model, members: list[Member]) -> Iterator[str]:
    """The lines of each host's first rank."""
    first_rank, total = 0, sum(member.ranks for member in members)
    rdma, shared = uses_rdma(members), cliques(members)
    clique_of = {member: clique for clique in shared for member in clique}
    for member in members:
        versions, form = member.node.versions, _form(model, member)
        lines = [f"NCCL version {versions.nccl}+cuda{versions.cuda}", *_network_lines(member, form)]
        hop = f"{first_rank}[0] -> {(first_rank + member.ranks) % total}[0]"
        if clique := clique_of.get(member):
            size, rank = sum(each.ranks for each in clique), clique.index(member) * member.ranks
            lines.append(f"MNNVL 1 cliqueId {member.node.clique:x} cliqueSize {size} cliqueRank {rank}")
        if clique and (len(shared) == 1 or member is not clique[-1]):
            lines.append(f"Channel 00/0 : {hop} via P2P/MNNVL")
        elif len(members) > 1:
            lines += (
                _channel_lines(model, member, form, hop)
                if rdma
                else [f"Channel 00/0 : {hop} [send] via NET/Socket/0"]
            )
        elif total > 1:
            lines.append("Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM")
        text = ""
        if member.env.get("NCCL_DEBUG", "").upper() in ("INFO", "TRACE"):
            prefix = f"{_prefix(member)} NCCL INFO"
            if form.torn:  # mpirun forwards 4,096 bytes at a time, from one rank after another.
                text += f"{prefix} {lines[1][:28]}{prefix} Connected all rings\n{lines[1][28:]}\n"
            text += "".join(f"{prefix} {line}\n" for line in lines)
        first_rank += member.ranks
        yield text


def _form(model: Model, member: Member) -> _Form:
    if member.env.get("NCCL_NET_PLUGIN") == "none" or member.env.get("NCCL_NET", "").upper() == "IB":
        return _Form("IB")
    return _FORMS[model.variant(member.node, len(_FORMS))]


def _network_lines(member: Member, form: _Form) -> list[str]:
    bootstrap = f"{member.node.management.name}:{member.node.management_ip}<0>"
    if not member.found_ports:
        return ["NET/IB : No device found.", f"NET/Socket : Using [0]{bootstrap}", "Using network Socket"]
    devices = " ".join(
        f"[{index}]{form.device.format(name=port.hca.name, port=port.number, index=index)}/"
        + ("RoCE" if port.link_layer == "ethernet" else "IB")
        for index, port in enumerate(member.found_ports)
    )
    return [form.found.format(devices=devices, bootstrap=bootstrap), f"Using network {form.network}"]


def _channel_lines(model: Model, member: Member, form: _Form, hop: str) -> list[str]:
    """A send on each HCA, and the first one's receive."""
    # Before Ampere, a GPU without NVLink sends through host memory.
    receives_only = not member.node.nvswitch and re.search(r"V100|T4\b", member.gpus[0].name)
    on_sharp = "collnet" in member.env.get("NCCL_ALGO", "").lower().partition("^")[0]
    lines = []
    for number, (end, way) in enumerate(
        [(member.ends[0], "receive"), *((end, "send") for end in member.ends)]
    ):
        direct = member.gpudirect and end.port not in model.staged_ports
        suffix = form.gdrdma if direct and not (receives_only and way == "send") else ""
        device = f"{member.found_ports.index(end.port)}{suffix}"
        if on_sharp:
            lines.append(f"CollNet {number:02}/0 : 0 [{way}] via COLLNET/SHARP/{device}")
        else:
            lines.append(f"Channel {number:02}/0 : {hop} [{way}] via NET/{form.network}/{device}")
    return lines


def _release(member: Member) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", member.node.versions.nccl)[:2]))


def _fuses_unlike_ports(member: Member) -> bool:
    """2.24 and 2.25 join the ports of a card, and give up if their link layers differ."""
    layers = {(port.hca.card, port.link_layer) for port in member.found_ports}
    return _release(member) in ((2, 24), (2, 25)) and len(layers) > len({card for card, _ in layers})


def start_up_failure(model: Model, members: list[Member]) -> Failure | None:
    for member in members:
        if member.env.get("NCCL_NET", "").upper() == "IB" and not member.found_ports:
            return Failure(member, "net.cc:579 NCCL WARN Failed to initialize any NET plugin", _INVALID_USAGE)
        if _fuses_unlike_ports(member):
            warning = (
                "graph/topo.cc:965 NCCL WARN TOPO/NET : Tried merging multiple devices together and failed."
            )
            return Failure(member, warning, _INVALID_USAGE)
        if member.node.versions.nccl != members[0].node.versions.nccl:
            return Failure(member, "init.cc:871 NCCL WARN Mismatched NCCL version detected", _INVALID_USAGE)
    has_prolog = model.inventory.document.nccl.launcher == "slurm"
    for member in (member for clique in cliques(members) for member in clique):
        if not (member.node.imex_running or (has_prolog and member.node.name in model.imex_per_job)):
            warning = (
                "mnnvl.cc:78 NCCL WARN MNNVL (cliqueSize 8) is available but not working on this system. "
                "Check the IMEX configuration (nvidia-imex-ctl -N)."
            )
            return Failure(member, warning, _SYSTEM_ERROR)
    if len(members) == 1 or len(cliques(members)) == 1 or not uses_rdma(members):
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
    index = int(member.env.get("NCCL_IB_GID_INDEX", -1 if _release(member) >= (2, 21) else 0))
    return port.gids.get(reach.best_gid_index(port) if index < 0 else index)
