"""A pytest plugin that fails the session if some parser of `railcheck.tools` never read a text to its end."""

import functools
import importlib
import inspect
import pkgutil

import pytest

from railcheck import tools

_unreached = set()


def pytest_configure():
    for found in pkgutil.walk_packages(tools.__path__, f"{tools.__name__}."):
        module = importlib.import_module(found.name)
        for name, function in inspect.getmembers(module, inspect.isfunction):
            if name.startswith("parse"):
                setattr(module, name, _watched(function))


def pytest_sessionfinish(session):
    if _unreached:
        print("\nNo test reads a sample with:", *sorted(_unreached))
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def _watched(parser):
    name = f"{parser.__module__}.{parser.__name__}"
    _unreached.add(name)

    @functools.wraps(parser)
    def watched(*arguments, **keywords):
        result = parser(*arguments, **keywords)
        _unreached.discard(name)
        return result

    return watched
