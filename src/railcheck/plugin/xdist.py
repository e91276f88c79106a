"""Under `-n`, the workers collect and assert, and only the main process measures."""

import pickle
import tempfile
from pathlib import Path
from typing import Any

import pytest

from railcheck.plugin import site_files
from railcheck.plugin.collection import Collector
from railcheck.plugin.controller import Controller
from railcheck.plugin.fixtures import EVIDENCE


class Worker:
    def __init__(self, collector: Collector, plans: Path) -> None:
        self._collector = collector
        self._plans = plans

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Before xdist announces the collection, so that the plan is there when the main process looks."""
        worker = session.config.workerinput["workerid"]  # type: ignore[attr-defined]
        (self._plans / worker).write_bytes(pickle.dumps(self._collector.plan(session.items)))

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Any:
        try:
            return (yield)
        except pytest.UsageError as error:  # xdist would show it as a crash.
            (self._plans / "usage-error").write_text(str(error), encoding="utf-8")
            raise


class Distribution:
    def __init__(self, config: pytest.Config, controller: Controller) -> None:
        self._config = config
        self._controller = controller
        self._collected = 0
        if any(
            not spec.rpartition("*")[2].startswith("popen") for spec in config.getoption("tx", None) or ()
        ):
            raise pytest.UsageError("workers must run on this machine, as they read the run's folder: use -n")
        folder = tempfile.TemporaryDirectory(prefix="railcheck-")
        config.add_cleanup(folder.cleanup)
        self._plans = Path(folder.name)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["railcheck_folder"] = str(self._controller.folder)
        node.workerinput["railcheck_plans"] = str(self._plans)
        settings = self._config.stash[EVIDENCE].settings
        node.workerinput["railcheck_left_alone"] = settings.scope.left_alone
        node.workerinput["railcheck_job_id"] = settings.inventory.document.nccl.slurm.job_id

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, node: Any) -> None:
        """xdist hands out no test before the last of these calls returns."""
        if (error := self._plans / "usage-error").exists():
            raise pytest.UsageError(error.read_text(encoding="utf-8"))
        self._collected += 1
        if self._collected == node.workerinput["workercount"]:
            site_files.load(self._config.stash[EVIDENCE].settings.inventory.document.site_checks)
            self._controller.measure(pickle.loads((self._plans / node.workerinput["workerid"]).read_bytes()))
