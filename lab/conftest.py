import os
from pathlib import Path

import pytest

from lab.cluster import Lab


@pytest.fixture(scope="session")
def lab() -> Lab:
    state = os.environ.get("RAILCHECK_LAB")
    if not state:
        pytest.exit("these tests need the lab's guests: run `make lab`", pytest.ExitCode.USAGE_ERROR)
    return Lab(Path(state))
