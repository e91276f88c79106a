"""`osu_bw` from the OSU micro-benchmarks: MPI's own bandwidth between two ranks."""

import re
from dataclasses import dataclass

from railcheck.tools import Argv, Unreadable

SIZE_BYTES = 4 * 2**20

_TITLE = re.compile(r"# OSU MPI(-[A-Z]{1,20})? Bandwidth Test")
_HEADER = re.compile(r"# Size[ \t]+(?:Avg )?Bandwidth ?\(MB/s\)")
_HOST_BUFFER = "Buffer on HOST"
# Two decimals are always printed, so a number with fewer was cut.
_ROW = re.compile(r"(?:^|:)[ \t]{0,20}([0-9]{1,12})[ \t]{1,40}([0-9]{1,12}\.[0-9]{2})(?!\S)", re.MULTILINE)
_GBPS_PER_MB = 1e6 * 8 / 1e9  # Decimal megabytes, unlike perftest's.


@dataclass(frozen=True, slots=True)
class Report:
    """The largest size. No footer follows the table, so compare `size_bytes` with what was asked for."""

    size_bytes: int
    gbps: float
    cuda: bool
    """Both buffers were in GPU memory."""


def argv(binary: str = "osu_bw", *, cuda: bool = False) -> Argv:
    sizes = (binary, "-m", f"{SIZE_BYTES}:{SIZE_BYTES}")
    return (*sizes, "-d", "cuda", "D", "D") if cuda else sizes


def parse(text: str) -> Report:
    title, header = _TITLE.search(text), _HEADER.search(text)
    if not title or not header:
        raise Unreadable("osu_bw printed no table")
    rows = [(int(size), float(rate)) for size, rate in _ROW.findall(text, header.end())]
    if not rows:
        raise Unreadable("osu_bw's table has no rows")
    size_bytes, rate = max(reversed(rows), key=lambda row: row[0])
    return Report(size_bytes, rate * _GBPS_PER_MB, cuda=bool(title[1]) and _HOST_BUFFER not in text)
