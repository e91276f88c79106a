"""The public fixtures. They read stored evidence, never a node. PYTEST_DONT_REWRITE"""

from pathlib import Path

import pytest

from railcheck.inventory.schema import Fabric, Limits
from railcheck.judge.catalogue.dcgm import DIAGNOSTIC, with_diagnostic
from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import Fleet, Node, Port
from railcheck.judge.load import Load
from railcheck.judge.records import Request
from railcheck.judge.subject import Subject
from railcheck.measure.congestion import Congestion
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.measurement import Measurement
from railcheck.measure.store import EVIDENCE_FOLDER, read_records
from railcheck.measure.switches import Switches
from railcheck.plugin import settings as run_settings
from railcheck.plugin.cases import case_of


class Evidence:
    """The main process is handed the judged run. A worker reads the evidence from the run's folder."""

    def __init__(self, settings: run_settings.Settings, folder: Path | None = None) -> None:
        self.settings = settings
        self._folder = folder
        self._judged: JudgedRun | None = None

    @property
    def judged(self) -> JudgedRun:
        if self._judged is None:
            if self._folder is None:
                raise NotChecked("nothing was measured", cause="not-run")
            settings, records = self.settings, read_records(self._folder / EVIDENCE_FOLDER)
            self._judged = JudgedRun(settings.inventory, settings.scope, records, settings.baseline)
        return self._judged

    @judged.setter
    def judged(self, judged: JudgedRun) -> None:
        self._judged = judged


EVIDENCE = pytest.StashKey[Evidence]()


def _judged(request: pytest.FixtureRequest) -> JudgedRun:
    return request.config.stash[EVIDENCE].judged


def _answering_node(request: pytest.FixtureRequest) -> Node:
    judged, name = _judged(request), case_of(request.node).subjects[0].node
    if name not in judged.records.nodes["before"]:
        raise NotChecked("the run ended before this node was read", cause="not-run")
    found = judged.fleet.node(name)
    if found.lost:
        raise NotChecked(found.lost.message, cause=found.lost.cause, at=Subject(name))
    return found


@pytest.fixture
def node(request: pytest.FixtureRequest) -> Node:
    """One node's facts. The test runs once for each node."""
    found = _answering_node(request)
    wants_dcgm = any(mark.args == (DIAGNOSTIC.name,) for mark in request.node.iter_markers("probe"))
    attempts = _judged(request).attempts(Request(DIAGNOSTIC.name, (found.name,))) if wants_dcgm else []
    return with_diagnostic(found, attempts[-1]) if attempts and attempts[-1].outputs else found


@pytest.fixture
def port(request: pytest.FixtureRequest) -> Port:
    """One rail's port on one node. The test runs once for each."""
    return _answering_node(request).port(case_of(request.node).subjects[0].hca or "")


@pytest.fixture
def measurement(request: pytest.FixtureRequest) -> Measurement:
    """One pair's or group's results in the benchmark that `@pytest.mark.measures` names."""
    return Measurement(_judged(request), case_of(request.node).requests)


@pytest.fixture
def load(request: pytest.FixtureRequest) -> Load:
    """What changed on the node or port under the benchmark that `@pytest.mark.loads` names."""
    name, measured = (
        _answering_node(request).name,
        Measurement(_judged(request), case_of(request.node).requests),
    )
    measured.require_load()
    if request.node.get_closest_marker("loads").kwargs.get("gpus_working"):
        measured.require_working_gpus(name)
    return _judged(request).load


@pytest.fixture
def congestion(request: pytest.FixtureRequest) -> Congestion:
    """What the port and its partners counted under `@pytest.mark.loads(perftest.INCAST)`."""
    return Congestion(_judged(request), case_of(request.node).requests)


@pytest.fixture(scope="session")
def fleet(request: pytest.FixtureRequest) -> Fleet:
    """The facts of all nodes."""
    return _judged(request).fleet


@pytest.fixture(scope="session")
def switches(request: pytest.FixtureRequest) -> Switches:
    """What lies between the nodes. The test runs once."""
    return Switches(_judged(request))


@pytest.fixture(scope="session")
def fabric(request: pytest.FixtureRequest) -> Fabric:
    """The inventory's `fabric`."""
    return request.config.stash[EVIDENCE].settings.inventory.document.fabric


@pytest.fixture(scope="session")
def limits(request: pytest.FixtureRequest) -> Limits:
    """The inventory's `limits`, with the defaults filled in."""
    return request.config.stash[EVIDENCE].settings.inventory.document.limits
