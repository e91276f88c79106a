"""Where the nodes keep nccl-tests and Open MPI."""

from collections.abc import Sequence

from railcheck.bringup.discover.majority import by_half, natural, usual
from railcheck.inventory.schema import Nccl
from railcheck.judge.facts import Node
from railcheck.judge.facts.caching import if_known

_NCCL_TESTS = "all_reduce_perf"
_MPIRUN = "bin/mpirun"
_MPI_SUFFIX = "_mpi"
_NCCL_TESTS_FOLDERS = (
    *(
        f"{parent}/nccl*{below}"
        for parent in ("/opt", "/usr/local", "/workspace")
        for below in ("/build", "/bin", "")
    ),
    "/usr/local/bin",
    "/usr/bin",
)
_MPI_HOMES = (
    "/opt/hpcx*/ompi",
    "/usr/mpi/gcc/openmpi*",
    "/opt/amazon/openmpi",
    "/opt/openmpi*",
    "/usr/local/openmpi*",
    "/usr/local/mpi",
    "/usr/lib64/openmpi",
)

LINKS = (
    *(f"{folder}/{_NCCL_TESTS}{suffix}" for folder in _NCCL_TESTS_FOLDERS for suffix in ("", _MPI_SUFFIX)),
    *(f"{home}/{_MPIRUN}" for home in _MPI_HOMES),
)
"""What `find_programs` reads, beside `mpirun --version`."""


def find_programs(nodes: Sequence[Node]) -> Nccl:
    # Where there are two builds of nccl-tests, the one without the suffix has no MPI.
    with_mpi = _usual_folder(nodes, _NCCL_TESTS + _MPI_SUFFIX)
    is_on_path = by_half(map(has_open_mpi, nodes))
    return Nccl(
        bin_dir=with_mpi or _usual_folder(nodes, _NCCL_TESTS),
        suffix=_MPI_SUFFIX if with_mpi else "",
        mpi_home=None if is_on_path else _usual_folder(nodes, _MPIRUN),
    )


def has_open_mpi(node: Node) -> bool:
    return (if_known(lambda: node.version("mpi")) or "").startswith("Open MPI")


def _usual_folder(nodes: Sequence[Node], program: str) -> str | None:
    """The one that most nodes have, and of those the last by name, which is the newest version."""
    folders = [
        path.removesuffix(f"/{program}")
        for node in nodes
        for path in node.evidence.record.links
        if path.endswith(f"/{program}")
    ]
    folder = usual(sorted(folders, key=natural, reverse=True))
    return folder if folder and 2 * folders.count(folder) >= len(nodes) else None
