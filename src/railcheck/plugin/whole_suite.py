"""The test functions that the files define, read without pytest, whose collection is easily narrowed."""

import ast
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from railcheck.plugin.ids import SITE
from railcheck.suite_files import SUITES, suites_root


def shipped_functions() -> list[str]:
    """As `function_of` names them."""
    files = (path for suite in SUITES for path in sorted((suites_root() / suite).glob("test_*.py")))
    return [f"{path.parent.name}/{path.name}::{name}" for path in files for name in _functions_in(path)]


def site_functions(paths: Iterable[Path]) -> list[str]:
    files = (file for path in paths for file in files_of_tests(path))
    return [f"{SITE}/{file.name}::{name}" for file in files for name in _functions_in(file)]


def files_of_tests(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for child in sorted(path.iterdir()):
        if child.is_dir() and not (child.name.startswith(".") or (child / "pyvenv.cfg").exists()):
            yield from files_of_tests(child)
        elif child.match("test_*.py") or child.match("*_test.py"):
            yield child


def _functions_in(path: Path) -> Iterator[str]:
    with suppress(SyntaxError, ValueError, OSError):  # pytest says why the file cannot be collected.
        yield from _functions(ast.parse(path.read_bytes()).body)


def _functions(body: list[ast.stmt]) -> Iterator[str]:
    for statement in body:
        if isinstance(statement, ast.ClassDef) and statement.name.startswith("Test"):
            yield from (f"{statement.name}::{method}" for method in _functions(statement.body))
        elif isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
            is_fixture = any("fixture" in ast.unparse(decorator) for decorator in statement.decorator_list)
            if statement.name.startswith("test") and not is_fixture:
                yield statement.name
