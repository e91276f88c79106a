"""nccl-tests (`all_reduce_perf` and its kin): command lines and tables, from version 2.0.0 on."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from railcheck.tools import Argv, Unreadable


def argv(binary: str, *, first_bytes: int, last_bytes: int) -> Argv:
    """Sizes double, and values are checked.

    `-a 3` reports the slowest process's time, as the mean would dilute one bad rail. It needs version 2.10.
    """
    return (binary, "-b", str(first_bytes), "-e", str(last_bytes), "-f", "2", "-g", "1", "-c", "1", "-a", "3")


@dataclass(frozen=True, slots=True)
class Row:
    size_bytes: int
    """As printed. Some collectives round the requested size down to a multiple of the ranks."""
    busbw: float
    """GB/s, out of place."""
    checked: bool
    wrong: int
    """Wrong elements in both placements. Before 2.13 only `Report.out_of_bounds` counts them."""
    algbw: float | None = field(default=None, compare=False)
    """GB/s, out of place: busbw before the collective's own factor."""


@dataclass(frozen=True, slots=True)
class Report:
    collective: str | None
    """Such as `all_reduce`. Stated from 2.16.7 on."""
    ranks: int
    """Distinct rank numbers; 0 when the device list is absent."""
    ranks_per_host: Mapping[str, int]
    """Names are cut at the first dot. In Kubernetes they are pods."""
    tables: int
    """Above 1 for successive runs, and for processes that each ran alone."""
    ran_alone: bool
    """Several processes each took themselves for rank 0, as they do in a build without MPI."""
    rows: tuple[Row, ...]
    out_of_bounds: int | None
    reduced_to_bytes: int | None
    """The cap that GPU memory put on the last size."""
    average_busbw: float | None
    """The footer's mean over all sizes, which says little about the fabric."""
    version: str | None
    failed: bool
    """A rank reported a failure or a timeout."""
    complete: bool
    """Exactly one table, with its header, whole rows and footer, and no failure."""

    @property
    def hosts(self) -> tuple[str, ...]:
        return tuple(self.ranks_per_host)

    @property
    def largest(self) -> Row | None:
        """The row to judge: the largest size, and the last one if it repeats."""
        return max(reversed(self.rows), key=lambda row: row.size_bytes, default=None)

    @property
    def checked(self) -> bool:
        """The footer says `0 OK` even when this is false."""
        return any(row.checked for row in self.rows)

    @property
    def wrong_values(self) -> bool:
        return bool(self.out_of_bounds) or any(row.wrong for row in self.rows)


# mpirun tags every piece of a row, so its tag can also stand in the middle of a line.
_DECORATION = re.compile(r"\[[^][\s]{1,200}\]<std(?:out|err)>:|\x1b\[[0-9;]{0,20}m")
_SRUN_LABEL = re.compile(r"[0-9]{1,7}: ")
_LOG_ORIGIN = re.compile(r":[0-9]{1,10}:[0-9]{1,10} \[-?[0-9]{1,3}\] ")
_LONGEST_LINE = 2000

# These see lines in which every run of blanks is one space.
_START = re.compile(r"# ?(?:nccl-tests version|Collective test starting|nThread )")
_VERSION = re.compile(r"nccl-tests version (\S+)")
_COLLECTIVE = re.compile(r"Collective test starting: (\w{1,40}?)_perf")
_RANK = re.compile(r"Rank ([0-9]{1,7}) (?:Group [0-9]+ )?Pid [0-9]+ on (\S+) device ")
_REDUCED = re.compile(r"Reducing maxBytes to ([0-9]{1,20}) ")
_HEADER = re.compile(r"# ?size count type((?: redop)?(?: root)?) (?:cpu)?time algbw busbw (#wrong|error)")
_OUT_OF_BOUNDS = re.compile(r"Out of bounds values : ([0-9]{1,20}) (?:OK|FAILED)")
_AVERAGE = re.compile(r"Avg bus bandwidth : ([0-9]{1,9}(?:\.[0-9]{1,12})?(?:e-[0-9]{2})?)")
_FAILURE = re.compile(r"Test (?:NCCL |CUDA )?failure|Test timeout")
_ROW = re.compile(
    r"(?:^| )([0-9]{1,20}) [0-9]{1,20} (?:float|double|half|bfloat16|u?int[0-9]{0,2}|char|fp?8\w+)(?: (.*)|$)"
)
_NUMBER = re.compile(r"[0-9]{1,20}(?:\.[0-9]{1,20})?(?:e[+-][0-9]{2})?")
_TIMESTAMP = re.compile(r" [0-9]{4}-[0-9]{2}-[0-9]{2} [0-9:]{8}$")
_AVERAGE_DIGITS = 6


@dataclass(frozen=True, slots=True)
class _Layout:
    leading: tuple[str, ...] = ("redop", "root")
    """The columns between the type and the first group."""
    group_width: int = 4
    counts_wrong: bool = True
    """False for the older `error` column: a deviation, of which a little is normal."""


def parse(text: str) -> Report:
    """The whole text as one run. A run that failed after it began gives a report that is not complete."""
    return _report(list(_lines(text)), cut=not text[-1:].isspace())


def parse_all(text: str) -> tuple[Report, ...]:
    """One report for each successive run. Runs whose lines are interleaved stay together."""
    runs: list[list[str]] = [[]]
    ended = False
    for line in _lines(text):
        if ended and any(mark.search(line) for mark in (_START, _RANK, _HEADER, _AVERAGE)):
            runs.append([])
            ended = False
        runs[-1].append(line)
        ended = ended or bool(_AVERAGE.search(line))
    return tuple(_report(run, cut=run is runs[-1] and not text[-1:].isspace()) for run in runs)


def _lines(text: str) -> Iterator[str]:
    for raw in _DECORATION.sub(" ", text).splitlines():
        line = " ".join(raw[:_LONGEST_LINE].split())
        if label := _SRUN_LABEL.match(line):
            line = line[label.end() :]
        if line:
            yield line


def _report(lines: list[str], *, cut: bool) -> Report:
    text = "\n".join(lines)
    placed = _RANK.findall(text)
    headers = len(_HEADER.findall(text))
    averages = _AVERAGE.findall(text)
    ranks_per_host = dict(Counter(host for _, host in placed))
    rows, damaged = _rows(lines, ranks_per_host)
    if not (placed or headers or averages or rows or _START.search(text)):
        raise Unreadable("nccl-tests printed neither its devices nor a table")
    ranks = len({int(rank) for rank, _ in placed})
    leaders = [host for rank, host in placed if int(rank) == 0]
    every_host_leads = len(set(leaders)) == len(ranks_per_host) > 1
    tables = max(headers, len(averages), len(leaders), 1 if rows else 0)
    out_of_bounds = [int(count) for count in _OUT_OF_BOUNDS.findall(text)]
    reduced = _word(_REDUCED, text)
    failed = bool(_FAILURE.search(text))
    whole = headers and rows and out_of_bounds and averages and not damaged
    return Report(
        collective=_word(_COLLECTIVE, text),
        ranks=ranks,
        ranks_per_host=ranks_per_host,
        tables=tables,
        ran_alone=len(leaders) > 1 and (ranks == 1 or every_host_leads),
        rows=rows,
        out_of_bounds=sum(out_of_bounds) if out_of_bounds else None,
        reduced_to_bytes=int(reduced) if reduced else None,
        average_busbw=_average(averages, cut and bool(_AVERAGE.search(lines[-1]))),
        version=_word(_VERSION, text),
        failed=failed,
        complete=bool(whole) and tables == 1 and not failed,
    )


def _rows(lines: list[str], hosts: Mapping[str, int]) -> tuple[tuple[Row, ...], bool]:
    """The whole rows, and whether there was any other."""
    layout = _Layout()
    rows = []
    damaged = False
    for line in _without_log(lines, hosts):
        if header := _HEADER.search(line):
            layout = _Layout(tuple(header[1].split()), 8 if "i_p99" in line else 4, header[2] == "#wrong")
        elif start := _ROW.search(line):
            row = _row(int(start[1]), _TIMESTAMP.sub("", start[2] or "").split(), layout)
            if row:
                rows.append(row)
            else:
                damaged = True
    return tuple(rows), damaged


def _without_log(lines: list[str], hosts: Mapping[str, int]) -> Iterator[str]:
    """Drop NCCL's log. A row is printed in pieces, so rejoin one that a log line landed in."""
    begun = ""
    for line in lines:
        if origin := _LOG_ORIGIN.search(line):
            piece = _without_host(line[: origin.start()], hosts)
            if _ROW.search(piece):
                yield begun
                begun = piece
            elif begun and piece[:1].isdigit():
                begun = f"{begun} {piece}"[:_LONGEST_LINE]
            continue
        if begun and line[0].isdigit() and not _ROW.search(line):
            yield f"{begun} {line}"
        else:
            yield from (begun, line)
        begun = ""
    yield begun


def _without_host(text: str, hosts: Mapping[str, int]) -> str:
    """No blank parts a row's last cell from the host that begins a log line."""
    word = text.rpartition(" ")[2]
    for start in range(min(len(word), 16)):
        if word[start:] in hosts:
            return text.removesuffix(word[start:]).rstrip()
    return text


def _row(size_bytes: int, cells: list[str], layout: _Layout) -> Row | None:
    leading = len(layout.leading)
    if "redop" in layout.leading and cells and not cells[0].isalpha():
        leading -= 1  # Older alltoall leaves the cell blank.
    groups = cells[leading:]
    if len(groups) != 2 * layout.group_width:
        return None
    busbw, busbw_in_place = groups[2 :: layout.group_width]
    checks = [cell for cell in groups[3 :: layout.group_width] if cell != "N/A"]
    if not all(map(_NUMBER.fullmatch, (busbw, busbw_in_place, *checks))):
        return None
    wrong = sum(int(float(cell)) for cell in checks) if layout.counts_wrong else 0
    algbw = float(groups[1]) if _NUMBER.fullmatch(groups[1]) else None
    return Row(size_bytes, float(busbw), bool(checks), wrong, algbw)


def _average(printed: list[str], may_be_cut: bool) -> float | None:
    if len(printed) != 1:
        return None
    if may_be_cut and len(printed[0].replace(".", "").lstrip("0")) < _AVERAGE_DIGITS:
        return None
    return float(printed[0])


def _word(pattern: re.Pattern[str], text: str) -> str | None:
    found = pattern.search(text)
    return found[1] if found else None
