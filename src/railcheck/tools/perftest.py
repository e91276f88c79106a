"""perftest (`ib_write_bw`, `ib_read_lat` and their kin): command lines and text tables."""

import re
from dataclasses import dataclass
from ipaddress import IPv6Address

from railcheck.tools import Argv, Unreadable

# Both exit 1 on success.
HELP_ARGV: Argv = ("ib_write_bw", "--help")
VERSION_ARGV: Argv = ("ib_write_bw", "--version")

LARGEST_BYTES = 8 * 2**20
"""Where a run over all sizes ends."""

THIN = r"^ *(?:(local|remote) address:|GID: (.*))"
"""For `Command.thin`: keeps the first queue pair of each side, which is enough to tell the peer."""

_FEWEST_ITERATIONS = 5


@dataclass(frozen=True, slots=True)
class Options:
    """What to measure. None leaves perftest's own default."""

    tool: str
    size_bytes: int | None = None
    duration_s: int | None = None
    iterations: int | None = None
    queue_pairs: int | None = None
    all_sizes: bool = False
    bidirectional: bool = False
    traffic_class: int | None = None
    cuda_bus_id: str | None = None
    dmabuf: bool = False
    data_direct: bool = False
    """It implies `dmabuf`."""
    margin_s: int | None = None
    """Left unmeasured at each end of the duration. perftest's own default is a quarter of it."""
    service_level: int | None = None

    @property
    def latency(self) -> bool:
        return self.tool.endswith("_lat")


def argv(
    options: Options,
    *,
    hca: str,
    port: int,
    tcp_port: int,
    gid_index: int | None = None,
    pkey_index: int | None = None,
    server: str | None = None,
    offered: frozenset[str] | None = None,
    cuda_index: int | None = None,
) -> Argv:
    """The client's command line or, without `server`, the server's.

    Where perftest rejects a combination, the setting that does not apply is left out. `offered`
    comes from `parse_flags`. `cuda_index` names the same GPU for a build that cannot take a bus id.
    """
    words = [options.tool, "-d", hca, "-i", str(port), "-p", str(tcp_port), "-F"]
    if gid_index is not None:
        words += ["-x", str(gid_index)]
    if pkey_index is not None:
        words.append(f"--pkey_index={pkey_index}")
    if options.traffic_class is not None:
        words.append(f"--tclass={options.traffic_class}")
    if options.service_level is not None:
        words += ["-S", str(options.service_level)]
    words += _load_flags(options)
    words += _cuda_flags(options, offered, cuda_index)
    if server is not None:
        words += ["--", server] if server.startswith("-") else [server]
    return tuple(words)


def _load_flags(options: Options) -> list[str]:
    words = []
    if options.all_sizes:
        words.append("-a")
    elif options.size_bytes is not None:
        words += ["-s", str(options.size_bytes)]
    if options.duration_s is not None and not options.all_sizes:
        words += ["-D", str(options.duration_s)]
        words += ["-f", str(options.margin_s)] if options.margin_s else []
    elif options.iterations is not None:
        words += ["-n", str(max(options.iterations, _FEWEST_ITERATIONS))]
    if not options.latency:
        if options.queue_pairs is not None:
            words += ["-q", str(options.queue_pairs)]
        if options.bidirectional:
            words.append("-b")
        words.append("--report_gbits")
    return words


def _cuda_flags(options: Options, offered: frozenset[str] | None, cuda_index: int | None) -> list[str]:
    if options.cuda_bus_id is None:
        return []
    if options.tool.endswith("write_lat"):
        raise ValueError("ib_write_lat cannot use GPU memory; use ib_read_lat or ib_send_lat")
    # A build without CUDA still gets a flag: it must fail, and not measure host memory instead.
    if offered is not None and "--use_cuda_bus_id" not in offered and cuda_index is not None:
        words = [f"--use_cuda={cuda_index}"]
    else:
        words = [f"--use_cuda_bus_id={options.cuda_bus_id}"]
    if (options.dmabuf or options.data_direct) and (offered is None or "--use_cuda_dmabuf" in offered):
        words.append("--use_cuda_dmabuf")  # Rejected unless it follows the flag that picks the GPU.
    return words + ["--use_data_direct"] * options.data_direct


_FLAG_LINE = re.compile(r"^[ \t]{0,16}(?:(-\w),?[ \t]{1,8})?(--\w[\w-]*)?", re.MULTILINE)
_VERSION = re.compile(r"Version: (\d+\.\d+)")


def parse_flags(help_text: str) -> frozenset[str]:
    """The flags that a build offers, as `-a` and `--use_cuda`. One that is only mentioned does not count."""
    flags = frozenset(flag for pair in _FLAG_LINE.findall(help_text) for flag in pair if flag)
    if not flags:
        raise Unreadable("perftest's help lists no flags")
    return flags


def missed_its_server(text: str) -> bool:
    """The client's TCP connection was refused, or the server's name did not resolve."""
    return "Couldn't connect to" in text or "Unable to open file descriptor for socket connection" in text


def parse_version(text: str) -> str:
    """The internal number, such as `6.06`, which is not the name of the release."""
    if found := _VERSION.search(text):
        return found[1]
    raise Unreadable("perftest printed no version")


@dataclass(frozen=True, slots=True)
class Address:
    """One end of a queue pair. A client's `remote` equals its server's `local`."""

    lid: int
    qpn: int
    gid: IPv6Address | None


@dataclass(frozen=True, slots=True)
class Row:
    size_bytes: int
    gbps: float | None = None
    """The average column. In a bidirectional test it is the sum of both directions."""
    latency_us: float | None = None
    """The average column: half a round trip for write and send, a whole one for read."""


@dataclass(frozen=True, slots=True)
class Report:
    title: str | None
    device: str | None
    mtu: int | None
    link_type: str | None
    """`IB` or `Ethernet`."""
    gid_index: int | None
    queue_pairs: int | None
    local: tuple[Address, ...]
    remote: tuple[Address, ...]
    tables: int
    rows: tuple[Row, ...]
    complete: bool
    """Every row is whole, the closing rule follows the last one, and no work request failed."""
    clock_failed: bool
    """perftest times the CPU's clock for each row. If that is disturbed, the row reads 0 and it exits 0."""

    @property
    def verb(self) -> str | None:
        """`write`, `read`, `send` or `atomic`."""
        return self.title.split()[0].removeprefix("RDMA_").split("_")[0].lower() if self.title else None

    @property
    def bidirectional(self) -> bool:
        return "Bidirectional" in (self.title or "")

    @property
    def gbps(self) -> float | None:
        """At the largest size; the last such row if it repeats."""
        return max(reversed(self.rows), key=lambda row: row.size_bytes).gbps if self.rows else None

    @property
    def latency_us(self) -> float | None:
        """At the smallest size."""
        return min(self.rows, key=lambda row: row.size_bytes).latency_us if self.rows else None


_TITLE = re.compile(r"(?:RDMA_Write|RDMA_Read|Send|Atomic)[\w ]{0,50} (?:BW|Latency) Test")
_DEVICE = re.compile(r"Device[ \t]+: (\S+)")
_MTU = re.compile(r"Mtu[ \t]+: ([0-9]{1,5})\[B\]")
_LINK_TYPE = re.compile(r"Link type[ \t]+: (IB|Ethernet)")
_GID_INDEX = re.compile(r"GID index[ \t]+: ([0-9]{1,4})\s")
_QUEUE_PAIRS = re.compile(r"Number of qps[ \t]+: ([0-9]{1,6})\s")
_ADDRESS = (
    r" address:[ \t]+LID ((?:0x)?[0-9a-f]{1,8}) QPN 0x([0-9a-f]{1,8}) [^\n]{0,200}"
    r"(?:\n[ \t]*GID:[ \t]+((?:(?:25[0-5]|2[0-4][0-9]|1?[0-9]{2})[:\s]){16}))?"
)
_LOCAL = re.compile("local" + _ADDRESS)
_REMOTE = re.compile("remote" + _ADDRESS)
_FAILURE = re.compile(r"Completion with error|Failed status|Failed to complete")
_CLOCK_FAILURE = "Correlation coefficient r^2"
_ROW_START = re.compile(r"[ \t]*[0-9]+(?:[ \t]|$)")
_UNIT = re.compile(r"BW average\[(Gb|MB|MiB)/sec\]")
_GBPS_PER_MIB = 2**20 * 8 / 1e9  # `MB/sec` is binary too: only the label changed.


@dataclass(frozen=True, slots=True)
class _Layout:
    row: re.Pattern[str]
    """Captures the size and the average."""
    gbps_per_unit: float | None
    """None in a latency table."""


_COLUMN = re.compile(r"tps average|(?:[^\s\[#]{1,40} ){0,3}[^\s\[#]{1,40}\[[^]]{0,20}\]|\S+")
_LONGEST_HEADER = 500
_NUMBER = r"[0-9]{1,15}(?:\.[0-9]{1,9})?"
_DECIMALS = {"MsgRate": 6, "[usec]": 2, "tps average": 2, "CPU_Util": 2}
"""By a part of the column's name. In the last column they tell a whole row from one that was cut."""


def parse(text: str) -> Report:
    """One end's output. A run that failed after its title gives a report that is not complete."""
    title = _TITLE.search(text)
    head, marker, body = text.partition("#bytes")
    tables, rows, closed = _read_tables(marker + body)
    if not title and not tables:
        raise Unreadable("perftest printed neither a title nor a table")
    return Report(
        title=title[0] if title else None,
        device=_word(_DEVICE, head),
        mtu=_number(_MTU, head),
        link_type=_word(_LINK_TYPE, head),
        gid_index=_number(_GID_INDEX, head),
        queue_pairs=_number(_QUEUE_PAIRS, head),
        local=_addresses(_LOCAL, text),
        remote=_addresses(_REMOTE, text),
        tables=tables,
        rows=rows,
        complete=closed and not _FAILURE.search(text),
        clock_failed=_CLOCK_FAILURE in text,
    )


def _read_tables(text: str) -> tuple[int, tuple[Row, ...], bool]:
    """The number of tables, their rows, and whether they ended properly."""
    tables = 0
    rows: list[Row] = []
    layout = None
    closed = damaged = after_row = False
    for line in filter(str.strip, text.splitlines()):
        row = _row(layout, line) if layout else None
        if row:
            rows.append(row)
            closed = False
        elif "#bytes" in line:
            layout = _layout(line)
            tables += layout is not None
            closed = False
        elif line.lstrip().startswith("-----"):
            closed = closed or after_row
        elif _TITLE.search(line):
            closed = False  # That rule opened another run.
        elif not closed and _ROW_START.match(line):
            damaged = True
        after_row = row is not None
    return tables, tuple(rows), closed and not damaged


def _layout(header: str) -> _Layout | None:
    """Columns that a later version adds, or an earlier one lacks, only move the average."""
    columns = _COLUMN.findall(header.partition("#bytes")[2][:_LONGEST_HEADER])
    cells = [_NUMBER if column.endswith(("]", "#iterations")) else r"\S+" for column in columns]
    for name, decimals in _DECIMALS.items():
        if columns and name in columns[-1]:
            cells[-1] = rf"[0-9]{{1,15}}\.[0-9]{{{decimals}}}"
    for position, column in enumerate(columns):
        if (unit := _UNIT.search(column)) or "t_avg[usec]" in column:
            cells[position] = f"({cells[position]})"
            row = re.compile(r"\s*([0-9]{1,15})\s+" + r"\s+".join(cells) + r"\s*")
            return _Layout(row, (1.0 if unit[1] == "Gb" else _GBPS_PER_MIB) if unit else None)
    return None


def _row(layout: _Layout, line: str) -> Row | None:
    found = layout.row.fullmatch(line)
    if not found:
        return None
    if layout.gbps_per_unit is None:
        return Row(int(found[1]), latency_us=float(found[2]))
    return Row(int(found[1]), gbps=float(found[2]) * layout.gbps_per_unit)


def _addresses(pattern: re.Pattern[str], text: str) -> tuple[Address, ...]:
    return tuple(Address(int(lid, 16), int(qpn, 16), _gid(gid)) for lid, qpn, gid in pattern.findall(text))


def _gid(decimal_bytes: str) -> IPv6Address | None:
    return IPv6Address(bytes(map(int, decimal_bytes.replace(":", " ").split()))) if decimal_bytes else None


def _word(pattern: re.Pattern[str], text: str) -> str | None:
    found = pattern.search(text)
    return found[1] if found else None


def _number(pattern: re.Pattern[str], text: str) -> int | None:
    found = pattern.search(text)
    return int(found[1]) if found else None
