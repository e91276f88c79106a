"""`nvidia-smi topo -m` in plain words: which GPUs have no near HCA, and which no NVLink."""

from collections.abc import Iterable, Iterator

from railcheck.diagnose.explain.reading import MOST_LISTED, Clue, Reading, counted, listed
from railcheck.tools import topology
from railcheck.tools.topology import Topology, distance

_FAR = {
    "PHB": "through the CPU's PCIe host bridge",
    "NODE": "behind another PCIe host bridge",
    "SYS": "on another CPU socket",
}
_FEWEST_SWITCHED_LINKS = 6  # Every NVSwitch system shows at least NV6 between any two GPUs.


def read(text: str) -> Reading:
    tables = topology.parse_all(text)
    statements: list[str] = []
    clues: list[Clue] = []
    for number, table in enumerate(tables[:MOST_LISTED], 1):
        label = f"Table {number}: " if len(tables) > 1 else ""
        devices = (
            f"{counted(len(table.gpus) + len(table.silent), 'GPU')} and {counted(len(table.nics), 'NIC')}"
        )
        names = f" ({listed(table.nics)})" if table.nics else ""
        statements += [label + line for line in (f"{devices}{names}.", *_hcas(table), *_nvlinks(table))]
        clues += [Clue(label + meaning, (cause,)) for cause, meaning in _suspicions(table)]
    return Reading(
        tool="nvidia-smi-topo",
        problem=f"there are {len(tables)} tables" if len(tables) > 1 else None,
        statements=tuple(statements),
        figures={
            "gpus": _shared({len(table.gpus) + len(table.silent) for table in tables}),
            "nics": _shared({len(table.nics) for table in tables}),
        },
        clues=tuple(clues),
    )


def _shared(counts: set[int]) -> int | None:
    return min(counts) if len(counts) == 1 else None


def _names(gpus: Iterable[int]) -> str:
    return listed(f"GPU{gpu}" for gpu in gpus)


def _nearest(table: Topology) -> dict[int, str]:
    """Each GPU's relation to its nearest NIC."""
    return {gpu: table.relation(gpu, table.nearest_nics(gpu)[0]) for gpu in table.gpus if table.nics}


def _without_nvlink(table: Topology) -> list[int]:
    linked = {gpu for pair, links in table.nvlinks.items() if links for gpu in pair}
    return [gpu for gpu in table.gpus if gpu not in linked]


def _hcas(table: Topology) -> Iterator[str]:
    nearest = _nearest(table)
    if near := [gpu for gpu, relation in nearest.items() if distance(relation) <= distance("PXB")]:
        yield f"An HCA shares a PCIe switch with {_names(near)}, which suits GPUDirect RDMA."
    for far, where in _FAR.items():
        if gpus := [gpu for gpu, relation in nearest.items() if relation == far]:
            yield f"No near HCA for {_names(gpus)}: the nearest is {where} ({far})."


def _nvlinks(table: Topology) -> Iterator[str]:
    nvlinks = table.nvlinks
    unlinked = [f"GPU{one}-GPU{other}" for (one, other), links in nvlinks.items() if not links]
    if not nvlinks:
        return
    if not unlinked:
        yield f"NVLink joins every two GPUs ({listed(f'NV{n}' for n in sorted(set(nvlinks.values())))})."
    elif alone := _without_nvlink(table):
        yield f"No NVLink at all for {_names(alone)}."
    else:
        yield f"No NVLink between {listed(unlinked)}. Without NVSwitch a partial mesh is normal."


def _suspicions(table: Topology) -> Iterator[tuple[str, str]]:
    nearest = _nearest(table)
    if table.silent:
        yield "gpu-needs-reset", f"nvidia-smi prints errors in place of the links of {_names(table.silent)}."
    far = [gpu for gpu, relation in nearest.items() if relation in _FAR]
    to_nics = {table.relation(gpu, nic) for gpu in table.gpus for nic in table.nics}
    # A server with one HCA for four or more GPUs was never built to have one near each.
    by_design = len(table.nics) == 1 and len(table.gpus) >= 4
    if len(table.gpus) > 1 and len(table.nics) > 1 and to_nics == {"PHB"}:
        yield "vm-flat-topology", "Every GPU is PHB to every NIC, as when a hypervisor hides the switches."
    elif not by_design and (0 < len(far) < len(nearest) or set(nearest.values()) == {"SYS"}):
        yield "gpu-nic-affinity-wrong", f"Traffic of {_names(far)} to other nodes has to cross a CPU."
    counts = set(table.nvlinks.values())
    if max(counts, default=0) and (alone := _without_nvlink(table)):
        yield "nvlink-down", f"Other GPUs have NVLink, but not {_names(alone)}."
    elif len(counts) > 1 and min(counts) >= _FEWEST_SWITCHED_LINKS:
        yield "nvlink-down", "Some GPUs have fewer NVLinks than the others."
