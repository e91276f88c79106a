"""perftest's header and tables."""

from railcheck.simulator.commands.perftest_settings import Workload
from railcheck.simulator.model.network import Gid
from railcheck.simulator.model.node import Port

RULE = "-" * 87 + "\n"
BANNER = f"\n{'*' * 36}\n* Waiting for client to connect... *\n{'*' * 36}\n"

_TITLES = {"write": "RDMA_Write", "read": "RDMA_Read", "send": "Send"}
_LATENCY_COLUMNS = (
    " #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]    t_stdev[usec]"
    "   99% percentile[usec]   99.9% percentile[usec] \n"
)
_TIMED_LATENCY_COLUMNS = " #bytes        #iterations       t_avg[usec]    tps average\n"
_BYTES = tuple(f"{value:02d}" for value in range(256))


def header(workload: Workload, port: Port, mtu: int, gid_index: int | None) -> str:
    kind = "Latency" if workload.latency else "Bidirectional BW" if workload.bidirectional else "BW"
    gid_line = "" if gid_index is None else f" GID index       : {gid_index}\n"
    return (
        f"{RULE}                    {_TITLES[workload.verb]} {kind} Test\n"
        f" Dual-port       : OFF\t\tDevice         : {port.hca.name}\n"
        f" Number of qps   : {workload.queue_pairs}\t\tTransport type : IB\n"
        " Connection type : RC\t\tUsing SRQ      : OFF\n"
        " PCIe relax order: ON\n"
        f" Mtu             : {mtu}[B]\n"
        f" Link type       : {'Ethernet' if port.link_layer == 'ethernet' else 'IB'}\n"
        f"{gid_line}"
        " rdma_cm QPs\t : OFF\n"
        f" Data ex. method : Ethernet\n{RULE}"
    )


def addresses(port: Port, gid: Gid | None, queue_pairs: int, salt: int) -> str:
    """One end's queue pairs, with `SIDE` in place of `local` or `remote`."""
    lid = f"{port.lid:#04x}" if port.lid else "0000"
    tail = f" PSN {salt >> 12:#x} RKey 0x{salt >> 14:06x} VAddr 0x007f{salt >> 8:07x}000\n"
    if gid:
        tail += f" GID: {':'.join([_BYTES[byte] for byte in gid.address.packed])}\n"
    first = 0x100 + (salt & 0x3FFF)
    return "".join([f" SIDE address: LID {lid} QPN 0x{first + n:04x}{tail}" for n in range(queue_pairs)])


def columns(workload: Workload) -> str:
    if workload.latency:
        return RULE + (_TIMED_LATENCY_COLUMNS if workload.duration_s else _LATENCY_COLUMNS)
    unit = "Gb/sec" if workload.gbits else "MiB/sec"
    return f"{RULE} #bytes     #iterations    BW peak[{unit}]    BW average[{unit}]   MsgRate[Mpps]\n"


def bandwidth_row(workload: Workload, size: int, gbps: float) -> str:
    per_second = gbps * 1e9 / 8 / size
    average = gbps if workload.gbits else per_second * size / 2**20
    if workload.duration_s:
        iterations, peak = int(per_second * workload.duration_s / 2), 0.0
    else:
        iterations, peak = workload.iterations * workload.queue_pairs, average * 1.001
    digits = 6 if gbps < 0.1 else 2
    rates = f"{peak:<18.{digits}f} {average:<7.{digits}f}"
    return f" {size:<10} {iterations:<16} {rates}\t\t   {per_second / 1e6:.6f}\n"


def latency_row(workload: Workload, size: int, us: float) -> str:
    if workload.duration_s:
        return f" {size:<13} {int(workload.duration_s * 25e4 / us):<17} {us:<14.2f} {5e5 / us:.2f}\n"
    figures = (us * 0.96, us * 2.4, us * 0.995, us, us * 0.02, us * 1.08, us * 1.7)
    return f" {size:<7} {workload.iterations:<13} {'           '.join([f'{n:.2f}' for n in figures])}\n"
