"""Under `-n` the main process collects nothing, and yet must know a site's benchmarks and causes."""

import runpy
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from railcheck.judge.benchmark import Benchmark
from railcheck.judge.catalogue import register
from railcheck.plugin.whole_suite import files_of_tests


def load(paths: Iterable[Path]) -> None:
    for file in (file for path in paths for file in files_of_tests(path)):
        with suppress(Exception):  # The workers have run the file too, and say what is wrong with it.
            for value in runpy.run_path(str(file)).values():
                marks = getattr(value, "pytestmark", ())
                for given in (value, *(argument for mark in marks for argument in mark.args)):
                    if isinstance(given, Benchmark):
                        with suppress(ValueError):
                            register(given)
