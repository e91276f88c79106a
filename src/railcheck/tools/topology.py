"""`nvidia-smi topo -m`: how far each GPU is from the other GPUs and from the HCAs."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations, takewhile

from railcheck.tools import Argv, Unreadable
from railcheck.tools import nvidia_smi_text as smi

ARGV: Argv = ("nvidia-smi", "topo", "-m")

DISTANCES = ("X", "NV#", "PIX", "PXB", "PHB", "NODE", "SYS")
"""Nearest first."""

_ESCAPE = re.compile(r"\x1b?\[[0-9;]{1,8}m")  # A paste can lose the escape character and keep the rest.
_GPU = re.compile(r"GPU([0-9]{1,3})")
_NVLINK = re.compile(r"NV([0-9]{1,3})")
_RELATION = re.compile(r"X|NV[0-9]{1,3}|PIX|PXB|PHB|NODE|SYS|SOC")
_ERROR = "ERR!"
_ERROR_CELL = re.compile(rf"\[?(?:{smi.ERROR.pattern})\]?")


def distance(relation: str) -> int:
    """Its place in `DISTANCES`, for sorting and comparing."""
    return DISTANCES.index("NV#" if _NVLINK.fullmatch(relation) else relation)


@dataclass(frozen=True, slots=True)
class Topology:
    gpus: tuple[int, ...]
    nics: tuple[str, ...]
    """Device names. A column stays `NIC0` when the legend that names it is absent."""
    relations: Mapping[tuple[int | str, int | str], str]
    silent: tuple[int, ...] = ()
    """GPUs with errors in place of their relations. They are not among `gpus`."""

    def relation(self, one: int | str, other: int | str) -> str:
        """Such as `PIX` or `NV18`. A GPU goes by its index, a NIC by its name."""
        return self.relations[one, other]

    def nearest_nics(self, gpu: int) -> tuple[str, ...]:
        distances = {nic: distance(self.relation(gpu, nic)) for nic in self.nics}
        least = min(distances.values(), default=0)
        return tuple(nic for nic in self.nics if distances[nic] == least)

    @property
    def nvlinks(self) -> dict[tuple[int, int], int]:
        """The number of NVLinks, or 0, between each two GPUs."""
        found = {pair: _NVLINK.fullmatch(self.relation(*pair)) for pair in combinations(self.gpus, 2)}
        return {pair: int(links[1]) if links else 0 for pair, links in found.items()}


def parse(text: str) -> Topology:
    first, *others = parse_all(text)
    if others:
        raise Unreadable(f"there are {len(others) + 1} topology tables where one was expected")
    return first


def parse_all(text: str) -> tuple[Topology, ...]:
    """Every table in the text, whether tabs or spaces part its cells."""
    tables: list[list[list[str]]] = []
    for line in _ERROR_CELL.sub(_ERROR, _ESCAPE.sub("", text)).splitlines():
        cells = [] if smi.NO_HANDLE in line else line.split()
        if _is_header(cells):
            tables.append([cells])
        elif cells and tables:
            tables[-1].append(cells)
    if not tables:
        raise Unreadable("nvidia-smi printed no topology table")
    return tuple(_table(header, lines) for header, *lines in tables)


def _is_header(cells: list[str]) -> bool:
    return "Affinity" in cells[2:] and bool(_GPU.fullmatch(cells[0]))


def _table(header: list[str], lines: list[list[str]]) -> Topology:
    labels = list(takewhile(lambda cell: cell != "CPU", header))
    if [cells[0] for cells in lines[: len(labels)]] != labels:
        raise Unreadable("the topology table's rows do not match its columns")
    legend = {cells[0][:-1]: cells[1] for cells in lines if len(cells) == 2 and cells[0].endswith(":")}
    devices = [
        int(gpu[1]) if (gpu := _GPU.fullmatch(label)) else legend.get(label, label) for label in labels
    ]
    if len(set(devices)) < len(devices):
        raise Unreadable("the topology table names a device twice")
    relations = {}
    for device, (label, *cells) in zip(devices, lines, strict=False):
        row = cells[: len(devices)]
        if row[-1:] == [_ERROR]:  # One error can stand for the rest of the row.
            row += [_ERROR] * (len(devices) - len(row))
        if len(row) < len(devices) or not all(cell == _ERROR or _RELATION.fullmatch(cell) for cell in row):
            raise Unreadable(f"the topology table's row for {label[:40]} is cut short or garbled")
        for other, relation in zip(devices, row, strict=True):
            relations[device, other] = "SYS" if relation == "SOC" else relation  # Its name on old drivers.
    silent = _silent([pair for pair, relation in relations.items() if relation == _ERROR])
    return Topology(
        gpus=tuple(device for device in devices if isinstance(device, int) and device not in silent),
        nics=tuple(device for device in devices if isinstance(device, str)),
        relations={pair: relation for pair, relation in relations.items() if relation != _ERROR},
        silent=tuple(sorted(silent)),
    )


def _silent(errors: list[tuple[int | str, int | str]]) -> set[int]:
    """A GPU's errors show in the other rows too, so those with the most are taken until none is left."""
    silent: set[int] = set()
    while errors:
        counts = Counter(device for pair in errors for device in pair if isinstance(device, int))
        if not counts:
            raise Unreadable("the topology table has errors between its NICs")
        silent |= {gpu for gpu, count in counts.items() if count == max(counts.values())}
        errors = [pair for pair in errors if silent.isdisjoint(pair) and int in map(type, pair)]
    return silent
