"""perftest's command line."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NoReturn

from railcheck.simulator.commands.call import Exit, Result, failure
from railcheck.simulator.commands.options import Options

_HOST_FLAGS = {
    "-a|--all": "Run all sizes, from 2 to 2^23",
    "-b|--bidirectional": "Measure both directions at once",
    "-c|--connection=": "Connection type",
    "-d|--ib-dev=": "RDMA device",
    "-D|--duration=": "Run for this many seconds",
    "-f|--margin=": "Seconds left out at each end",
    "-F|--CPU-freq": "Do not warn about the CPU frequency",
    "-h|--help": "Show this help screen",
    "-i|--ib-port=": "Port of the device",
    "-m|--mtu=": "RDMA MTU",
    "-n|--iters=": "Number of exchanges",
    "-N|--noPeak": "Skip the peak calculation",
    "-p|--port=": "TCP port",
    "-q|--qp=": "Number of queue pairs",
    "-s|--size=": "Message size",
    "-S|--sl=": "Service level",
    "-t|--tx-depth=": "Size of the send queue",
    "-u|--qp-timeout=": "Timeout exponent",
    "-V|--version": "Display version number",
    "-x|--gid-index=": "GID index",
    "--pkey_index=": "Partition key index",
    "--report_gbits": "Report in Gbit/sec",
    "--tclass=": "Traffic class in the GRH",
}
_CUDA_FLAGS = {
    "--use_cuda=": "Use this CUDA device for GPUDirect RDMA",
    "--use_cuda_bus_id=": "Use the CUDA device at this PCIe address",
    "--use_cuda_dmabuf": "Register GPU memory through DMA-BUF",
    "--use_data_direct": "Reach GPU memory by Data Direct",
}
_OPTIONS = Options(
    " ".join(_HOST_FLAGS | _CUDA_FLAGS),
    usage=" Invalid Command or flag.\n Please check command line and run again.\n\n",
)
_ALL_SIZES = tuple(2**power for power in range(1, 24))


@dataclass(frozen=True, slots=True)
class Workload:
    """What both ends must agree on."""

    tool: str
    sizes: tuple[int, ...]
    iterations: int
    duration_s: int | None
    queue_pairs: int
    bidirectional: bool
    gbits: bool

    @property
    def verb(self) -> str:
        return self.tool.split("_")[1]

    @property
    def latency(self) -> bool:
        return self.tool.endswith("_lat")


@dataclass(frozen=True, slots=True)
class Settings:
    workload: Workload
    server: str | None
    tcp_port: int
    device: str | None
    port: int
    gid_index: int | None
    pkey_index: int
    mtu: int
    cuda: str | None
    """A device number or a PCI address."""
    dmabuf: bool
    data_direct: bool


@lru_cache(maxsize=16384)
def parse(argv: tuple[str, ...], version: str, has_cuda: bool, has_dmabuf: bool) -> Settings:
    tool = argv[0].rpartition("/")[2]
    pairs, words = _OPTIONS.split(argv)
    flags = dict(pairs)
    if "-h" in flags:
        raise Exit(Result(_help(tool, has_cuda, has_dmabuf), exit_code=1))
    if "-V" in flags:
        raise Exit(Result(f"Version: {version}\n", exit_code=1))
    if len(flags) < len(pairs):
        names = [name for name, _ in pairs]
        _refuse(f"Duplicated argument: {max(names, key=names.count)}")
    if len(words) > 1:
        _refuse("Invalid Command line. Please check command rerun")
    return Settings(
        workload=_workload(tool, flags),
        server=words[0] if words else None,
        tcp_port=_number(flags, "-p", 18515),
        device=flags.get("-d"),
        port=_number(flags, "-i", 1),
        gid_index=_number(flags, "-x", 0) if "-x" in flags else None,
        pkey_index=_number(flags, "--pkey_index", 0),
        mtu=_number(flags, "-m", 4096),
        cuda=_cuda_device(tool, flags, has_cuda),
        dmabuf="--use_cuda_dmabuf" in flags,
        data_direct="--use_data_direct" in flags,
    )


def _workload(tool: str, flags: dict[str, str]) -> Workload:
    latency = tool.endswith("_lat")
    workload = Workload(
        tool=tool,
        sizes=_ALL_SIZES if "-a" in flags else (_number(flags, "-s", 2 if latency else 65536),),
        iterations=_number(flags, "-n", 5000 if tool == "ib_write_bw" else 1000),
        duration_s=_number(flags, "-D", 0) or None,
        queue_pairs=_number(flags, "-q", 1),
        bidirectional="-b" in flags,
        gbits="--report_gbits" in flags,
    )
    if workload.duration_s and "-a" in flags:
        _refuse("Duration mode currently doesn't support running on all sizes.")
    if latency and workload.queue_pairs > 1:
        _refuse("Multiple QPs only available on bw tests")
    if latency and workload.bidirectional:
        _refuse("Bidirectional is only available in BW test")
    if workload.iterations < 5:
        _refuse("Iteration num should be between 5 and 100000000")
    if workload.duration_s and workload.duration_s <= 2 * _number(flags, "-f", 0):
        _refuse("please check that DURATION > 2*MARGIN")
    return workload


def _cuda_device(tool: str, flags: dict[str, str], has_cuda: bool) -> str | None:
    used = [flag for flag in flags if flag.startswith("--use_cuda")]
    if not used:
        return None
    if not has_cuda:
        raise Exit(Result(" Unsupported memory type\n", " Parser function exited with Error\n", 1))
    if "--use_data_direct" in flags and "--use_cuda_dmabuf" not in flags:
        _refuse("Data Direct needs --use_cuda_dmabuf")
    if used[0] == "--use_cuda_dmabuf":
        _refuse("CUDA DMA-BUF cannot be used without CUDA")
    if tool == "ib_write_lat":
        _refuse("Perftest supports CUDA latency tests with read/send verbs only")
    return flags[used[0]]


def _number(flags: dict[str, str], name: str, default: int) -> int:
    text = flags.get(name)
    if text is None:
        return default
    digits, unit = (text[:-1], text[-1]) if text.endswith(("K", "M")) else (text, "")
    if not digits.isdecimal():
        _refuse(f"Invalid value for {name}: {text}")
    return int(digits) * {"": 1, "K": 2**10, "M": 2**20}[unit]


def _refuse(message: str) -> NoReturn:
    raise Exit(failure(f" {message}\n Parser function exited with Error"))


def _help(tool: str, has_cuda: bool, has_dmabuf: bool) -> str:
    lines = ["Usage:", f"  {tool}            start a server and wait for connection"]
    lines += [f"  {tool} <host>     connect to server at <host>", "", "Options:"]
    for flag, meaning in (_HOST_FLAGS | _CUDA_FLAGS if has_cuda else _HOST_FLAGS).items():
        if flag in ("--use_cuda_dmabuf", "--use_data_direct") and not has_dmabuf:
            continue
        spelling = flag.replace("|", ", ").replace("=", "=<value>")
        lines.append(f"{'  ' if '|' in flag else '      '}{spelling}  {meaning}")
    return "\n".join(lines) + "\n"
