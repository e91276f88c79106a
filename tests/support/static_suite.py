"""Runs tests_fabric on the simulator without pytest's machinery: gather, then call each function."""

import inspect
import json
import runpy
import tempfile
import warnings
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import pytest

from railcheck.inventory.load import load
from railcheck.judge.checking import Failure, NotApplicable, NotChecked, Trail, new_trail
from railcheck.judge.facts import Fleet
from railcheck.judge.records import NodeRecord
from railcheck.judge.subject import Subject
from railcheck.judge.traits import why_not
from railcheck.measure.facts import first_batch, second_batch
from railcheck.measure.probes import probe_batches
from railcheck.remote.protocol import Lost
from railcheck.simulator.cluster import SimulatedCluster
from support.shared import CHECKOUT

_OUTCOMES = {Failure: "failed", NotChecked: "not_checked", NotApplicable: "not_applicable"}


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
    """Each check by name, with its own and its file's marks."""
    checks = {}
    for path in sorted(CHECKOUT.glob("tests_fabric/test_*.py")):
        with warnings.catch_warnings():  # The marks are the plugin's, which is not loaded here.
            warnings.simplefilter("ignore", pytest.PytestUnknownMarkWarning)
            names = runpy.run_path(str(path))
        of_file = [names["pytestmark"].mark] if "pytestmark" in names else []
        for name, check in names.items():
            if name.startswith("test_"):
                checks[name] = check, of_file + getattr(check, "pytestmark", [])
    return checks


@dataclass
class Result:
    outcome: str
    trail: Trail
    error: Exception | None = None


@dataclass
class Run:
    fleet: Fleet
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
    for name, reply in cluster.exchange(batches).items():
        record = records.setdefault(name, NodeRecord())
        if isinstance(reply, Lost):
            record.lost = reply
        else:
            record.files |= reply.files
            record.links |= reply.links
            record.outputs |= reply.outputs
    return records


def gather(cluster, inventory):
    """The records after both batches."""
    records = exchange(
        cluster, {name: first_batch(inventory, spec) for name, spec in inventory.nodes.items()}, {}
    )
    return exchange(
        cluster, {node.name: second_batch(node) for node in Fleet(inventory, records).nodes}, records
    )


def run(inventory, *faults, model=None, records=None):
    """`model` alters the simulated hardware, and `records` what was read from it, where no fault does."""
    cluster = SimulatedCluster(inventory, faults=faults)
    if model:
        model(cluster.model)
    return run_on(cluster, inventory, records)


def run_on(cluster, inventory, records=None):
    gathered = gather(cluster, inventory)
    wanted = {}
    for _, _, marks, node, port, _ in _cases(inventory):
        for probe in _arguments(marks, "probe") if not _why_not(marks, inventory, node, port) else ():
            wanted.setdefault(probe, []).extend([Subject(node.name, port and port.label)] if node else [])
    exchange(cluster, probe_batches(Fleet(inventory, gathered), wanted), gathered)
    if records:
        records(gathered)
    return judge(inventory, gathered)


def judge(inventory, records):
    fleet, document = Fleet(inventory, records), inventory.document
    outcome = Run(fleet)
    for name, check, marks, spec, port, parameters in _cases(inventory):
        node = spec and fleet.node(spec.name)
        fixtures = {"fleet": fleet, "fabric": document.fabric, "limits": document.limits, "node": node}
        fixtures |= {"port": port and node.port(port.label), **parameters}
        with new_trail() as trail:
            try:
                if reason := _why_not(marks, inventory, spec, port):
                    raise NotApplicable(reason)
                check(**{argument: fixtures[argument] for argument in _wants(check)})
                outcome.results[name] = Result("passed", trail)
            except tuple(_OUTCOMES) as error:
                outcome.results[name] = Result(_OUTCOMES[type(error)], trail, error)
    return outcome


@cache
def _wants(check):
    return tuple(inspect.signature(check).parameters)


def _arguments(marks, name):
    return [argument for mark in marks if mark.name == name for argument in mark.args]


def _why_not(marks, inventory, node, port):
    return next(
        filter(None, (why_not(trait, inventory, node, port) for trait in _arguments(marks, "only"))), None
    )


def _cases(inventory):
    nodes = inventory.nodes.values()
    for name, (check, marks) in suite().items():
        if "port" in _wants(check):
            every_port = any(mark.name == "other_hcas" for mark in marks)
            subjects = [(node, port) for node in nodes for port in (node.ports if every_port else node.rails)]
        else:
            subjects = [(node, None) for node in nodes] if "node" in _wants(check) else [(None, None)]
        key, values = _arguments(marks, "parametrize") or (None, [None])
        for node, port in subjects:
            for value in values:
                label = "-".join(filter(None, (node and node.name, port and port.label, value)))
                yield f"{name}[{label}]" if label else name, check, marks, node, port, {key: value}
