import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from lab.cluster import Lab


@pytest.fixture(scope="session")
def lab() -> Lab:
    state = os.environ.get("RAILCHECK_LAB")
    if not state:
        pytest.exit("these tests need the lab's guests: run `make lab`", pytest.ExitCode.USAGE_ERROR)
    lab = Lab(Path(state))
    # Every run asks squeue whether the nodes are free, and would wait in vain for a stopped Slurm.
    lab.start_slurm()
    return lab


@pytest.fixture(autouse=True)
def no_process_remains(lab: Lab) -> Iterator[None]:
    yield
    assert lab.leftover_processes() == []
