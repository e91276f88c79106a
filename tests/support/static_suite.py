"""Runs tests_fabric in this process, through the plugin's own collection, fixtures and outcomes.

A test may alter the simulated hardware, or what was read from it, which the command does not allow.
"""

import json
import os
import tempfile
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from unittest.mock import patch

import pytest

from railcheck.inventory.load import load
from railcheck.judge.checking import Trail, new_trail
from railcheck.judge.facts import Fleet
from railcheck.judge.records import NodeRecord, Records
from railcheck.measure import gathering
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.load_phases import LoadPhases
from railcheck.measure.scope import Scope
from railcheck.measure.store import Header, Store
from railcheck.plugin import fixtures, outputs
from railcheck.plugin.collection import Collector
from railcheck.plugin.outcomes import Outcomes, check_in
from railcheck.plugin.settings import Settings
from railcheck.simulator.cluster import SimulatedCluster
from support.shared import CHECKOUT

_NOT_NEEDED = (
    "terminal",
    "cacheprovider",
    "capture",
    "logging",
    "faulthandler",
    "unraisableexception",
    "threadexception",
    "tmpdir",
    "warnings",
)


def rails(**keys):
    return [
        {"hca": f"mlx5_{n}", "netdev": f"eth{n + 2}", "gpu": n, "subnet": f"10.0.{n}.0/24"} | keys
        for n in (0, 1)
    ]


def plan(nodes=4, port="Ethernet1/{}"):
    """Each rail has a leaf for each two nodes."""
    return "node,hca,switch,port\n" + "".join(
        f"gpu0{n + 1},mlx5_{rail},leaf{n // 2}-{rail},{port.format(n % 2 + 1)}\n"
        for n in range(nodes)
        for rail in (0, 1)
    )


def roce(nodes=4, *, cabling=plan, fabric=None, expect=None, entries=None, **keys):
    """Small HGX nodes, with two GPUs and two rails."""
    document = {
        "version": 1,
        "cluster": "small",
        "profile": "hgx-h100",
        "fabric": {
            "link_layer": "ethernet",
            "rate_gbps": 400,
            "mtu": 4200,
            "traffic_class": 106,
            "rails": rails(),
        }
        | (fabric or {}),
        "nodes": entries or [{"name": f"gpu[01-0{nodes}]"}],
        "expect": {"gpus": 2} | (expect or {}),
    } | keys
    with tempfile.TemporaryDirectory() as folder:
        if cabling:
            Path(folder, "plan.csv").write_text(cabling(nodes))
            document["cabling"] = "plan.csv"
        path = Path(folder, "inventory.yaml")
        path.write_text(json.dumps(document, indent=1))
        return load(path)


def infiniband(nodes=4, *, cabling=lambda nodes: plan(nodes, "{}"), fabric=None, **keys):
    base = {
        "link_layer": "infiniband",
        "mtu": 4096,
        "traffic_class": None,
        "rails": [{"hca": f"mlx5_{n}", "gpu": n} for n in (0, 1)],
    }
    return roce(nodes, cabling=cabling, fabric=base | (fabric or {}), **keys)


def routed():
    """Each port has a /31 to its leaf."""
    rows = "".join(
        f"gpu0{n + 1},mlx5_{rail},leaf{rail},swp{n + 1},10.0.{rail}.{2 * n + 1}/31,10.0.{rail}.{2 * n}\n"
        for n in range(4)
        for rail in (0, 1)
    )
    header = "node,hca,switch,port,address,gateway\n"
    return roce(cabling=lambda _: header + rows, fabric={"rails": rails(subnet=None)})


def edit(records, node, key, old, new):
    """Change what a command printed."""
    output = records[node].outputs[key]
    assert old in output.stdout
    records[node].outputs[key] = replace(output, stdout=output.stdout.replace(old, new))


@cache
def suite():
    """Each check's function, by its name."""
    return _Session(roce(2), lambda needs: Records()).run("--collect-only").functions


@dataclass
class Result:
    outcome: str
    trail: Trail
    error: Exception | None = None


@dataclass
class Run:
    fleet: Fleet | None = None
    functions: dict = field(default_factory=dict)
    results: dict[str, Result] = field(default_factory=dict)

    def errors(self, outcome):
        return {name: result.error for name, result in self.results.items() if result.outcome == outcome}

    @property
    def failed(self):
        return {name: (error.cause, str(error)) for name, error in self.errors("failed").items()}

    @property
    def unchecked(self):
        return {name: error.cause for name, error in self.errors("not_checked").items()}

    def outcome(self, name):
        return self.results[name].outcome


def exchange(cluster, batches, records):
    for name, record in gathering.ask(cluster, batches).items():
        records.setdefault(name, NodeRecord()).merge(record)
    return records


def gather(cluster, inventory):
    return gathering.read_facts(cluster, inventory, dict.fromkeys(inventory.nodes, ""))


def run(inventory, *faults, model=None, records=None, attempts=None):
    """Where no fault does, `model` alters the hardware, and `records` and `attempts` what it gave."""
    cluster = SimulatedCluster(inventory, faults=faults)
    if model:
        model(cluster.model)
    return run_on(cluster, inventory, records, attempts)


def run_on(cluster, inventory, records=None, attempts=None):
    def measure(needs):
        scope = Scope(tuple(inventory.nodes))
        header = Header(scope=scope, simulated=True, selected=None, selection="", inventory={})
        with tempfile.TemporaryDirectory() as folder:
            store = Store(Path(folder), header)
            store.add_records("before", gather(cluster, inventory))
            gathering.run_probes(cluster, inventory, needs, store)
            if records:
                records(store.records.nodes["before"])
            LoadPhases(cluster, JudgedRun(inventory, scope, store.records, None), store, lambda _: None).run(
                needs
            )
        if attempts:
            attempts([each for tries in store.records.attempts.values() for each in tries])
        return store.records

    return _Session(inventory, measure).run()


def judge(inventory, records):
    stored = Records()
    stored.nodes["before"].update(records)
    return _Session(inventory, lambda needs: stored).run()


class _Session:
    """Takes the place of the controller, which would open a cluster and write reports."""

    def __init__(self, inventory, measure):
        self._settings = Settings(inventory, Scope(tuple(inventory.nodes)), simulated=True, seed=0, faults=[])
        self._measure = measure
        self._run = Run()
        self._broken = []

    def run(self, *arguments):
        options = [f"--config-file={CHECKOUT / 'pytest.ini'}", "--assert=plain", "--noconftest"]
        options += [f"-pno:{name}" for name in _NOT_NEEDED]
        with patch.dict(os.environ, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTEST_ADDOPTS=""):
            pytest.main([*options, *arguments], [fixtures, outputs, Outcomes(self._settings), self])
        assert self._run.functions, self._broken
        assert self._broken == []
        return self._run

    def pytest_configure(self, config):
        for marker in ("fabric", "only", "other_hcas", "probe", "reads", "measures", "gpu"):
            config.addinivalue_line("markers", marker)
        self._collector = Collector(config, self._settings)
        config.args = [str(CHECKOUT / "tests_fabric")]
        config.pluginmanager.register(self._collector)

    def pytest_collectreport(self, report):
        self._broken += [report.longreprtext] * report.failed

    def pytest_internalerror(self, excrepr):
        self._broken.append(str(excrepr))

    def pytest_collection_finish(self, session):
        settings = self._settings
        records = self._measure(self._collector.plan(session.items).needs)
        evidence = session.config.stash[fixtures.EVIDENCE] = fixtures.Evidence(settings)
        evidence.judged = JudgedRun(settings.inventory, settings.scope, records, None)
        self._run.fleet = evidence.judged.fleet
        self._run.functions = {item.originalname: item.function for item in session.items}

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_protocol(self):
        with new_trail() as self._trail:
            return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item, call):
        report = yield
        if check := check_in(report):
            error = call.excinfo.value if call.excinfo else None
            self._run.results[item.name] = Result(check.outcome, self._trail, error)
            # The plugin survives a check that breaks, but no shipped one may.
            self._broken += [f"{item.name}: {check.message}"] * (check.message or "").startswith(
                "the check broke"
            )
        return report
