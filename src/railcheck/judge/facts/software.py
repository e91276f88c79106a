"""The versions of a node's software, by the names that `expect` uses."""

from collections.abc import Callable

from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import keys, reads
from railcheck.judge.facts.evidence import OR_OUT_OF_SCOPE, unreadable
from railcheck.judge.facts.host import Host
from railcheck.judge.facts.nvidia import Nvidia
from railcheck.tools import versions

COMPONENTS = ("kernel", "ofed", "driver", "cuda", "nccl", "perftest", "mpi", "vbios")
GPU_COMPONENTS = ("driver", "cuda", "nccl", "vbios")

_GREP_FOUND_NOTHING = 1


def nccl_candidates(node: Host) -> list[str]:
    """Where the loader looks for NCCL, in its order."""
    paths = [f"{folder}/libnccl.so.2" for folder in node.inventory.document.nccl.library_path]
    if node.inventory.document.container or not any(map(node.evidence.link, paths)):
        paths += filter(None, [node.read_in_image(reads.LIBRARIES)])
    return paths


def nccl_library(node: Host) -> str | None:
    """The file behind the first candidate that exists, as far as their links have been read."""
    return next(filter(None, map(node.evidence.link, nccl_candidates(node))), None)


def _ofed(node: Host) -> str:
    try:
        return node.evidence.read(reads.OFED)
    except NotChecked as refusal:
        if refusal.cause == "tool-missing":
            return "in-box"
        raise


def _no_nccl() -> NotChecked:
    advice = f"give its folder under `nccl.library_path`, {OR_OUT_OF_SCOPE}"
    return NotChecked(f"the loader finds no libnccl.so.2; {advice}", cause="tool-missing")


def _nccl_in_container(node: Host) -> str:
    """Its links cannot be read from the host, so all candidates were searched for the version."""
    banner = reads.nccl_banner(*nccl_candidates(node))
    output = node.evidence.attempt(banner.key)
    if not (output and output.stdout):
        raise _no_nccl()
    return node.evidence.parse(banner.key, banner.parse, any_exit=True)


def _nccl(node: Host) -> str:
    if node.inventory.document.container:
        return _nccl_in_container(node)
    library = nccl_library(node)
    if library is None:
        raise _no_nccl()
    if versions.names_nccl_version(library):
        return versions.parse_nccl(library)
    banner = reads.nccl_banner(library)
    if node.evidence.output(banner.key).exit_code == _GREP_FOUND_NOTHING:
        raise unreadable(f"neither the name nor the content of {library} gives NCCL's version")
    return node.evidence.read(banner)


def _cuda(nvidia: Nvidia) -> str:
    if cuda := nvidia.report.cuda:
        return cuda
    raise unreadable("nvidia-smi gives no CUDA version")


def _vbios(nvidia: Nvidia) -> str:
    for gpu in nvidia.gpus:
        if not gpu.vbios:
            raise gpu.unanswered("nvidia-smi gives no VBIOS version")
    return " and ".join(sorted({gpu.vbios or "" for gpu in nvidia.gpus}))


def read_version(component: str, node: Host, nvidia: Nvidia) -> str:
    readers: dict[str, Callable[[], str]] = {
        "kernel": lambda: node.evidence.file(keys.KERNEL_RELEASE),
        "ofed": lambda: _ofed(node),
        "driver": lambda: nvidia.driver,
        "cuda": lambda: _cuda(nvidia),
        "nccl": lambda: _nccl(node),
        "perftest": lambda: node.read_in_image(reads.PERFTEST_VERSION),
        "mpi": lambda: " ".join(node.evidence.read(reads.MPI)),
        "vbios": lambda: _vbios(nvidia),
    }
    return readers[component]()
