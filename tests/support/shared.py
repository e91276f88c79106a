"""Reference material that lies beside the checkout and is never copied into it."""

from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
SHARED = CHECKOUT.parent / "shared"


def shared_file(name):
    path = SHARED / name
    if not path.exists():
        pytest.skip(f"../shared/{name} is absent")
    return path


def shared_files(pattern):
    return sorted(SHARED.glob(pattern))
