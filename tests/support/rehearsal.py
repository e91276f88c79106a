"""Simulated clusters for tests and benchmarks, and a run of some series without pytest around it."""

from dataclasses import dataclass
from pathlib import Path

import yaml

from railcheck.diagnose.findings import diagnose
from railcheck.diagnose.results import Check
from railcheck.inventory.load import load
from railcheck.judge.benchmark import Task
from railcheck.judge.catalogue import BENCHMARKS, SERIES
from railcheck.judge.checking import Failure, NotApplicable, NotChecked, new_trail
from railcheck.judge.facts import Fleet
from railcheck.judge.reading import read_attempt
from railcheck.judge.records import NodeRecord
from railcheck.judge.subject import Subject
from railcheck.measure.connect import open_cluster
from railcheck.measure.gathering import read_facts, run_probes
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.load_phases import LoadPhases
from railcheck.measure.measurement import Measurement
from railcheck.measure.needs import Needs
from railcheck.measure.scope import Scope
from railcheck.measure.store import Header, Store


def node_name(number, nodes=8):
    return f"gpu{number:0{max(2, len(str(nodes)))}}"


def leaf_name(number, rail, nodes, leaves):
    return f"leaf{(number - 1) * leaves // nodes + 1}-rail{rail}"


def write_inventory(folder, nodes=4, rails=2, *, leaves=0, gpus=True, fabric=None, **keys):
    """RoCE at 400 Gb/s, with a GPU for each rail. `leaves` for each rail makes a cabling plan."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    document = {
        "version": 1,
        "cluster": "rehearsal",
        "transport": "simulator",
        "fabric": {
            "link_layer": "ethernet",
            "rate_gbps": 400,
            "mtu": 4200,
            "rails": [
                {"hca": f"mlx5_{rail}", "netdev": f"eth{rail + 2}", "subnet": f"10.{rail}.0.0/16"}
                | ({"gpu": rail} if gpus else {})
                for rail in range(rails)
            ],
        }
        | (fabric or {}),
        "nodes": [{"name": node_name(number, nodes)} for number in range(1, nodes + 1)],
    }
    if gpus:
        document |= {"profile": "hgx-h100", "nccl": {"bin_dir": "/opt/nccl-tests/build"}}
    if leaves:
        rows = [
            f"{node_name(number, nodes)},mlx5_{rail},{leaf_name(number, rail, nodes, leaves)},Eth1/{number}"
            for number in range(1, nodes + 1)
            for rail in range(rails)
        ]
        (folder / "cabling.csv").write_text("\n".join(["node,hca,switch,port", *rows]))
        document["cabling"] = "cabling.csv"
    path = folder / "inventory.yaml"
    path.write_text(yaml.safe_dump(document | keys))
    return path


def unmeasured(inventory, request):
    """Its task where no node has been read, as in `railcheck plan`."""
    return Task(request, Fleet(inventory, {name: NodeRecord() for name in inventory.nodes}))


@dataclass
class Rehearsal:
    checks: list
    findings: list
    judged: JudgedRun

    @property
    def failed(self):
        return [check for check in self.checks if check.outcome == "failed"]

    @property
    def attempts(self):
        return [attempt for attempts in self.judged.records.attempts.values() for attempt in attempts]

    def retest_rounds(self, shape):
        requests = set(self.judged.measured(shape))
        return len({a.round for a in self.attempts if a.purpose == "retest" and a.request in requests})

    def read(self, attempt):
        """Any attempt, on this run's facts."""
        request = attempt.request
        return read_attempt(BENCHMARKS[request.benchmark], self.judged.task(request), attempt)

    def summary(self):
        return [(finding.cause, finding.certainty, finding.where) for finding in self.findings]


def rehearse(path, *faults, series=("write", "read"), seed=0, **scope):
    """Each case is held to its limit and to the fleet, as in the suites. No static check runs."""
    inventory = load(path)
    scope = Scope(**{"nodes": tuple(inventory.nodes)} | scope)
    header = Header(scope=scope, simulated=True, selected=None, selection="", inventory={})
    store = Store(path.parent / "evidence", header)
    cluster = open_cluster(inventory, simulated=True, seed=seed, faults=faults)
    store.add_records("before", read_facts(cluster, inventory, dict.fromkeys(scope.loadable, "rehearsal")))
    run_probes(cluster, inventory, Needs(probes={"ping": set(map(Subject, scope.loadable))}), store)
    judged = JudgedRun(inventory, scope, store.records, None)
    cases = [(name, case) for name in series for case in judged.schedule.cases(SERIES[name])]
    requests = {request: None for _, case in cases for request in case.requests}
    LoadPhases(cluster, judged, store, lambda _: None).run(Needs(requests=requests, compared=requests))
    checks = [
        _check(f"{name}-{expect.__name__}[{case.id}]", case, expect, judged)
        for name, case in cases
        for expect in (Measurement.expect_within_limits, Measurement.expect_near_fleet)
    ]
    return Rehearsal(checks, diagnose(checks, judged), judged)


def _check(test_id, case, expect, judged):
    check = Check(id=test_id, suite="rdma", name=test_id, outcome="passed", subjects=list(case.subjects))
    with new_trail() as trail:
        try:
            expect(Measurement(judged, case.requests))
        except NotApplicable:
            check.outcome = "not_applicable"
        except (Failure, NotChecked) as error:
            check.outcome = "failed" if isinstance(error, Failure) else "not_checked"
            check.message, check.cause, check.at = str(error), error.cause, error.at
            check.requests = trail.requests
    check.notes = trail.notes
    return check
