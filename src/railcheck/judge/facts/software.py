"""The versions of a node's software, by the names that `expect` uses."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import keys
from railcheck.judge.facts.evidence import OR_OUT_OF_SCOPE, unreadable
from railcheck.tools import ofed_info, perftest, versions

if TYPE_CHECKING:
    from railcheck.judge.facts.node import Node

GPU_COMPONENTS = ("driver", "cuda", "nccl", "vbios")

_GREP_FOUND_NOTHING = 1


def nccl_candidates(node: "Node") -> list[str]:
    """Where the loader looks for NCCL, in its order."""
    paths = [f"{folder}/libnccl.so.2" for folder in node.inventory.document.nccl.library_path]
    if not any(map(node.evidence.link, paths)):
        paths += filter(None, [node.evidence.parse(keys.LIBRARIES, versions.parse_nccl_path)])
    return paths


def nccl_library(node: "Node") -> str | None:
    """The file behind the first candidate that exists, as far as their links have been read."""
    return next(filter(None, map(node.evidence.link, nccl_candidates(node))), None)


def _ofed(node: "Node") -> str:
    try:
        return node.evidence.parse(keys.OFED, ofed_info.parse)
    except NotChecked as refusal:
        if refusal.cause == "tool-missing":
            return "in-box"
        raise


def _nccl(node: "Node") -> str:
    library = nccl_library(node)
    if library is None:
        advice = f"give its folder under `nccl.library_path`, {OR_OUT_OF_SCOPE}"
        raise NotChecked(f"the loader finds no libnccl.so.2; {advice}", cause="tool-missing")
    if versions.names_nccl_version(library):
        return versions.parse_nccl(library)
    if node.evidence.output(keys.NCCL_BANNER).exit_code == _GREP_FOUND_NOTHING:
        raise unreadable(f"neither the name nor the content of {library} gives NCCL's version")
    return node.evidence.parse(keys.NCCL_BANNER, versions.parse_nccl_banner)


def _driver(node: "Node") -> str:
    return node.nvidia.driver


def _cuda(node: "Node") -> str:
    if cuda := node.nvidia.report.cuda:
        return cuda
    raise unreadable("nvidia-smi gives no CUDA version")


def _vbios(node: "Node") -> str:
    for gpu in node.gpus:
        if not gpu.vbios:
            raise gpu.unanswered("nvidia-smi gives no VBIOS version")
    return " and ".join(sorted({gpu.vbios or "" for gpu in node.gpus}))


VERSION_READERS: dict[str, Callable[["Node"], str]] = {
    "kernel": lambda node: node.evidence.file(keys.KERNEL_RELEASE),
    "ofed": _ofed,
    "driver": _driver,
    "cuda": _cuda,
    "nccl": _nccl,
    "perftest": lambda node: node.evidence.parse(
        keys.PERFTEST_VERSION, perftest.parse_version, any_exit=True
    ),
    "mpi": lambda node: " ".join(node.evidence.parse(keys.MPI, versions.parse_mpi, any_exit=True)),
    "vbios": _vbios,
}
