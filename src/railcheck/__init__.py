"""Acceptance suite for multi-node GPU clusters. PYTEST_DONT_REWRITE"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from railcheck.public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        # pytest imports this package in every project of the environment, so nothing loads until used.
        import importlib.util

        if name.startswith("_") or importlib.util.find_spec(f"{__name__}.{name}"):
            raise AttributeError(name)
        return getattr(importlib.import_module(f"{__name__}.public"), name)
