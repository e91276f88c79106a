"""Where the shipped suites lie. `railcheck --help` imports this, so it imports nothing heavy."""

from pathlib import Path

SUITES = {"tests_fabric": "fabric", "tests_gpu": "gpu", "tests_rdma": "rdma", "tests_nccl": "nccl"}
"""The marker, by folder."""


def suites_root() -> Path:
    """Inside the installed package, or else the checkout."""
    package = Path(__file__).resolve().parent
    return package / "suites" if (package / "suites").is_dir() else package.parents[1]
