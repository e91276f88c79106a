"""Plain `pytest` runs the project's own tests. The acceptance suites need an inventory."""

import re

import pytest

SUITES = ("tests_fabric", "tests_gpu", "tests_rdma", "tests_nccl")


def pytest_configure(config: pytest.Config) -> None:
    named = [word for word in config.args if any(suite in word for suite in SUITES)]
    marked = re.search(r"\b(fabric|gpu|rdma|nccl)\b", config.option.markexpr)
    if (named or marked) and config.getoption("railcheck", None) is None:
        selection = " ".join(named) or f"-m {marked[0] if marked else ''}"
        raise pytest.UsageError(
            f"the acceptance suites need an inventory: pytest --railcheck=FILE {selection}"
        )


def pytest_ignore_collect(collection_path, config):
    if collection_path.name in SUITES and config.getoption("railcheck", None) is None:
        return True
    return None
