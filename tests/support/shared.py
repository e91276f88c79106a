"""Reference material that lies beside the checkout and is never copied into it."""

import os
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
SHARED = CHECKOUT.parent / "shared"


def shared_file(name):
    """Skips the test without it, but fails in CI unless RAILCHECK_NO_CORPUS=1 says that there is none."""
    if _is_declared_absent():
        pytest.skip("RAILCHECK_NO_CORPUS=1")
    path = SHARED / name
    if not path.exists():
        if os.environ.get("CI"):
            pytest.fail(f"../shared/{name} is absent. Set RAILCHECK_NO_CORPUS=1 to test without ../shared")
        pytest.skip(f"../shared/{name} is absent")
    return path


def shared_files(pattern):
    return [] if _is_declared_absent() else sorted(SHARED.glob(pattern))


def _is_declared_absent():
    return os.environ.get("RAILCHECK_NO_CORPUS") == "1"
