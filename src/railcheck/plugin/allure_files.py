"""Steer allure-pytest's files. They wait under another name until the diagnosis has completed them,
so that a run which is killed leaves no results that list only passes."""

import shutil
import warnings
from collections.abc import Callable, Generator
from contextlib import suppress
from pathlib import Path
from typing import Any

import allure_commons
import pytest
from allure_commons.logger import AllureFileLogger

from railcheck.measure.redaction import Redactor
from railcheck.plugin.cases import case_of
from railcheck.plugin.ids import SITE, suite_of
from railcheck.plugin.settings import Settings
from railcheck.report.allure_results import ENVIRONMENT, UNFINISHED
from railcheck.report.text import printable


class AllureFolder:
    """In the main process."""

    def __init__(self, config: pytest.Config, folder: Path) -> None:
        self._unfinished, self._finished = folder / UNFINISHED, folder / "allure-results"
        given = config.option.allure_report_dir
        self._given = Path(given).resolve() if given else self._finished
        self._clean = config.option.clean_alluredir

    def pytest_sessionstart(self) -> None:
        if self._given == self._finished:
            return
        if self._clean and self._finished.is_relative_to(self._given):
            raise pytest.UsageError(f"--clean-alluredir would delete the run's folder with {self._given}")
        try:
            AllureFileLogger(self._given, self._clean)  # Makes the folder, and cleans it if asked.
            (self._given / ENVIRONMENT).unlink(missing_ok=True)  # It holds an earlier run's verdict.
        except OSError as error:
            raise pytest.UsageError(f"--alluredir: cannot use {self._given}: {error.strerror}") from None

    def publish(self) -> None:
        self._unfinished.rename(self._finished)
        if self._given != self._finished:
            for path in self._finished.iterdir():
                shutil.copyfile(path, self._given / path.name)

    def discard(self) -> None:
        for path in self._finished.glob("*"):
            with suppress(OSError):
                (self._given / path.name).unlink()
        for folder in self._unfinished, self._finished:
            shutil.rmtree(folder, ignore_errors=True)


class AllureFilter:
    """In every process, between allure-pytest and its file writer: keeps out secrets and empty files."""

    def __init__(self, config: pytest.Config, settings: Settings, folder: Path) -> None:
        config.option.allure_report_dir, config.option.clean_alluredir = str(folder / UNFINISHED), False
        self._redactor = Redactor(settings.inventory.document.nccl.env)
        self._writer: Any
        self._item: pytest.Item

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        plugins = allure_commons.plugin_manager
        [self._writer] = (each for each in plugins.get_plugins() if type(each) is AllureFileLogger)
        plugins.unregister(self._writer)
        plugins.register(self)
        session.config.add_cleanup(lambda: plugins.unregister(self))
        session.config.add_cleanup(lambda: plugins.register(self._writer))  # For its own clean-up.

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._item = item
        return (yield)

    @allure_commons.hookimpl
    def report_result(self, result: Any) -> None:
        item = self._item
        given, case = item.callspec.params if hasattr(item, "callspec") else {}, case_of(item)
        result.parameters = [each for each in result.parameters if given.get(each.name) is not case]
        result.statusDetails = None  # The check's own message follows, after the diagnosis.
        if suite_of(item.nodeid) == SITE:
            self._redact(result)
        result.fullName = printable(item.nodeid)
        _write(self._writer.report_result, result)

    @allure_commons.hookimpl
    def report_container(self, container: Any) -> None:
        """Each use of a fixture makes one, which would triple the files."""
        if any(fixture.steps or fixture.attachments for fixture in (*container.befores, *container.afters)):
            _write(self._writer.report_container, self._redact(container))

    @allure_commons.hookimpl
    def report_globals(self, globals_item: Any) -> None:
        _write(self._writer.report_globals, self._redact(globals_item))

    @allure_commons.hookimpl
    def report_attached_file(self, source: str, file_name: str) -> None:
        self.report_attached_data(Path(source).read_bytes(), file_name)

    @allure_commons.hookimpl
    def report_attached_data(self, body: str | bytes, file_name: str) -> None:
        data = body.encode(errors="backslashreplace") if isinstance(body, str) else bytes(body)
        text = self._redactor.text(data.decode(errors="surrogateescape"))
        _write(self._writer.report_attached_data, text.encode(errors="surrogateescape"), file_name)

    def _redact(self, value: Any) -> Any:
        if isinstance(value, str):
            return printable(self._redactor.text(value))
        if isinstance(value, list):
            return [self._redact(each) for each in value]
        if type(value).__module__ == "allure_commons.model2":
            vars(value).update({name: self._redact(each) for name, each in vars(value).items()})
        return value


def _write(write: Callable[..., None], *arguments: object) -> None:
    try:
        write(*arguments)
    except OSError:  # pytest would crash. If the disk stays full, the run ends by saying so.
        warnings.warn("a file of the Allure results could not be written", stacklevel=1)
