"""The versions of a node's software."""

import re

from railcheck.tools import Argv, Unreadable

DRIVER_PATH = "/proc/driver/nvidia/version"
FABRIC_MANAGER_ARGV: Argv = ("nv-fabricmanager", "--version")
MPI_ARGV: Argv = ("mpirun", "--version")
# Debian leaves /sbin out of an ordinary user's PATH.
LIBRARIES_ARGV: Argv = ("/sbin/ldconfig", "-p")

_NCCL_FILE_NAME = r"libnccl\.so\.(\d+\.\d+\.\d+)$"
_MPI_VERSIONS = {
    "Open MPI": r"\((?:Open MPI|OpenRTE)\) (\d\S*)\s",
    "Intel MPI": r"Intel\(R\) MPI Library.* Version (\d\S*)\s",
    "MPICH": r"HYDRA build details:\s+Version:\s+(\d\S*)\s",
}


def parse_driver(text: str) -> str:
    """The version of the loaded kernel module, which an upgrade on disk does not change."""
    return _find(r"NVRM version: .*? (\d+\.\d+(?:\.\d+)?) ", text, "driver version")


def parse_fabric_manager(text: str) -> str:
    return _find(r"Fabric Manager version is *: *(\d+\.\d+(?:\.\d+)?)\s*$", text, "Fabric Manager version")


def parse_mpi(text: str) -> tuple[str, str]:
    """The implementation and its version: `("Open MPI", "4.1.4")`."""
    for name, pattern in _MPI_VERSIONS.items():
        if match := re.search(pattern, text):
            return name, match[1]
    raise Unreadable(f"no MPI version in {text.strip()[:200]!r}")


def parse_nccl_path(text: str) -> str | None:
    """From `ldconfig -p`, the NCCL that the loader picks; None if it has none. Resolve it for the version."""
    count = _find(r"(\d{1,9}) libs found in cache", text, "list of libraries")
    if text.count(" => ") != int(count) or not text.endswith("\n"):
        raise Unreadable(f"ldconfig lists fewer than its {count} libraries")
    match = re.search(r"libnccl\.so\.2 \(.*\) => (.+)", text)
    return match[1] if match else None


def parse_nccl(resolved_path: str) -> str:
    return _find(_NCCL_FILE_NAME, resolved_path, "NCCL version")


def names_nccl_version(resolved_path: str) -> bool:
    """A distribution's libnccl.so.2 is a link to a name with the version. pip's is the file itself."""
    return re.search(_NCCL_FILE_NAME, resolved_path) is not None


def nccl_banner_argv(*libraries: str) -> Argv:
    # The library also holds format strings that begin with the same words.
    return ("grep", "-a", "-o", "-m1", "-E", r"NCCL version [0-9]+\.[0-9]+\.[0-9]+", *libraries)


def parse_nccl_banner(text: str) -> str:
    return _find(r"NCCL version (\d+\.\d+\.\d+)\n", text, "NCCL version")


def _find(pattern: str, text: str, meaning: str) -> str:
    match = re.search(pattern, text, re.MULTILINE)
    if not match:
        raise Unreadable(f"no {meaning} in {text.strip()[:200]!r}")
    return match[1]
