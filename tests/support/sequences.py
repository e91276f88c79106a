"""Seeded weeks of faults, repairs and runs, held to two rules against what was planted.

No whole acceptance has a steady fault that no waiver or exclusion names, and no healthy part gets a bundle.
"""

import random
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest
import yaml

from railcheck.inventory.load import load
from railcheck.measure.connect import open_cluster
from railcheck.report.bundle_contents import deserves_bundle
from support import planted
from support.lean_run import lean_run
from support.planted import Planted
from support.rehearsal import node_name, write_inventory

_GROUPS = (
    planted.SLOW_PARTS,
    planted.ONLY_IN_JOBS,
    planted.BROKEN_PARTS,
    planted.SETTINGS,
    planted.HINDRANCES,
)
_SELECTIONS = ("-m=rdma", "-m=rdma", "-m=nccl", "-m=fabric", "-k=test_write", "-k=gpudirect", "-k=not pcie")
_FURTHER_CHECKS = (("dcgm_level", None, 1), ("nccl", "osu_bw", "/opt/osu/osu_bw"), ("rdma", "sweep", True))
_EXCUSE = {"reason": "on order", "owner": "ops", "expires": "2999-01-01"}
_LLDP = "test_lldp_neighbour"


@dataclass
class Site:
    """The cluster as it is, and its inventory."""

    folder: Path
    document: dict
    racks: dict
    """By node. Each rack has a leaf for each rail; without a cabling plan there is one rack."""
    has_plan: bool
    faults: list = field(default_factory=list)
    traces: list = field(default_factory=list)
    """Reboots and new parts, which every later run sees."""

    @property
    def included(self):
        excluded = [entry["nodes"] for entry in self.document["excluded"]]
        return [name for name in self.racks if name not in excluded]

    def leaf(self, node, rail):
        return f"leaf{self.racks[node]}-rail{rail}"

    def write(self):
        slot = "Eth1/" if self.document["fabric"]["link_layer"] == "ethernet" else ""
        rows = [f"{n},mlx5_{r},{self.leaf(n, r)},{slot}{int(n[3:])}" for n in self.racks for r in (0, 1)]
        (self.folder / "cabling.csv").write_text("\n".join(["node,hca,switch,port", *rows]))
        document = self.document | {"nodes": list(self.racks)}
        document |= {"cabling": "cabling.csv"} if self.has_plan else {}
        path = self.folder / "inventory.yaml"
        path.write_text(yaml.safe_dump(document))
        return path

    def fault_texts(self):
        """Cables are crossed after their leaves are named, and before anything befalls them."""
        order = sorted(self.faults, key=lambda f: (f.kind.on != "leaf", f.kind.cause != "miscabled-rail"))
        return [*self.traces, *map(str, order)]

    def shows(self, fault):
        """The inventory asks for a check that the fault must fail."""
        cause, included = fault.kind.cause, self.included
        if fault.kind.on == "leaf":
            racks = {self.racks[name] for name in included}
            return self.racks[fault.node] in racks and (cause == "leaf-slow" or len(racks) > 1)
        if cause == "version-mismatch":  # Where all have it, it is the version.
            return fault.node in included and not {f.node for f in self.faults if f.kind == fault.kind} >= {
                *included
            }
        needs = {"dcgm-failed": "dcgm_level" in self.document, "mpi-slow": "osu_bw" in self.document["nccl"]}
        return fault.node in included and needs.get(cause, True)

    def unnamed_faults(self):
        waivers = [waiver for waiver in self.document["waivers"] if waiver["expires"] == _EXCUSE["expires"]]
        return [
            fault
            for fault in self.faults
            if fault.kind.is_fault and self.shows(fault) and not any(_names(w, fault) for w in waivers)
        ]

    def is_suspected(self, fault, finding):
        """The finding cannot single out a part, and lists the fault's place among its suspects."""
        if finding.certainty != "suspected" or not fault.kind.traceless or fault.kind.on == "gpu":
            return False
        if fault.kind.on == "leaf":
            leaf = self.leaf(fault.node, fault.number)
            return finding.cause == "link-slow" and any(
                part.hca == fault.hca and self.leaf(part.node, fault.number) == leaf for part in finding.parts
            )
        places = {(part.node, part.hca) for part in finding.parts}
        return (fault.node, fault.hca) in places

    def is_broken(self, part):
        return any(self._is_on(fault, part) for fault in self.faults if fault.kind.broken)

    def _is_on(self, fault, part):
        if fault.kind.on == "leaf":
            return part.type == "switch" and part.switch == self.leaf(fault.node, fault.number)
        if part.node != fault.node or part.type == "node":  # A node goes back with its GPUs.
            return part.node == fault.node and fault.kind.broken in ("node", "gpu")
        missing = [f.number for f in self.faults if f.node == fault.node and f.kind.cause == "gpu-missing"]
        index = fault.number - sum(number < fault.number for number in missing)
        return part.type == fault.kind.broken and (
            part.gpu == index if part.type == "gpu" else part.hca == fault.hca
        )


def _names(waiver, fault):
    if waiver["check"] == _LLDP and fault.kind.traceless:
        return False
    # Crossed cables are one fault with two ports.
    names_part = waiver.get("hca") in (None, fault.hca) or (fault.kind.cause == "miscabled-rail")
    return names_part and waiver.get("nodes") in (None, None if fault.kind.on == "leaf" else fault.node)


class Week:
    """Play it with `play`. `log` then holds its runs, and `violations` what broke a rule."""

    def __init__(self, seed, folder, run=lean_run):
        self._chance, self._seed, self._run = random.Random(seed), seed, run
        self._site = self._draw_site(Path(folder))
        self._last = None
        """The folder and results of the latest run."""
        self._redo = set()
        self._numbers = len(self._site.racks)
        self.log, self.violations, self.counts = [], [], Counter(sequences=1)

    def play(self):
        for _ in range(self._chance.choice((1, 1, 2, 2, 2, 3, 3, 4))):
            self._plant()
        if self._sometimes(0.15):
            self._further_check()
        if self._sometimes(0.25):
            self._waive()
        self._fresh_run()
        for _ in range(self._chance.choice((1, 2, 2, 3))):
            self._next_day()
        if self._last[1].verdict != "accepted" and not self._last[1].partial and self._sometimes(0.6):
            self._sign_for_what_works()
        return self

    def _sign_for_what_works(self):
        """Whatever the report names is excused, so any fault that it missed gets accepted."""
        results, site = self._last[1], self._site
        unmade = {check.at.node for check in results.checks if check.outcome == "not_checked" and check.at}
        for name in sorted(unmade.intersection(site.included))[: len(site.included) - 2]:
            site.document["excluded"].append({"nodes": name, "reason": "under repair"})
        self._waive_findings()
        self._go(f"--rejudge={self._last[0]}")

    def _sometimes(self, share):
        return self._chance.random() < share

    def _draw_site(self, folder):
        chance = self._chance
        nodes = chance.randint(9, 12) if self._sometimes(0.1) else chance.choice((3, 4, 4, 5, 5, 6, 6, 7, 8))
        racks = chance.choice((2, 3)) if nodes > 8 else 2 if nodes > 5 and self._sometimes(0.5) else 1
        keys = {"expect": {"gpus": 2, "qos": {"trust": "dscp", "pfc": [3]}}, "fabric": {"traffic_class": 106}}
        if self._sometimes(0.2):
            rails = [{"hca": f"mlx5_{rail}", "gpu": rail} for rail in (0, 1)]
            keys = {
                "expect": {"gpus": 2},
                "fabric": {"link_layer": "infiniband", "mtu": 4096, "rails": rails},
            }
        document = yaml.safe_load(write_inventory(folder, nodes, **keys).read_text())
        placed = {node_name(number + 1): number * racks // nodes + 1 for number in range(nodes)}
        return Site(
            folder, document | {"waivers": [], "excluded": []}, placed, racks > 1 or self._sometimes(0.6)
        )

    def _next_day(self):
        chance, site = self._chance, self._site
        self._redo = set()
        how = chance.choices(("resume", "rejudge", "fresh"), (12, 4, 6 if self._last[1].partial else 1))[0]
        on_paper = (self._waive, self._waive_findings, self._waive_findings, self._exclude, self._drop)
        for _ in range(chance.choice((1, 1, 2) if how == "rejudge" else (0, 0, 1, 1))):
            chance.choice(on_paper)()
        if how == "rejudge":
            return self._go(f"--rejudge={self._last[0]}")
        repairs = [fault for fault in site.faults if self._sometimes(0.6)]
        for fault in repairs:
            self._repair(fault)
        for _ in range(chance.choice((0, 1, 1, 2))):
            chance.choice((self._arrive, self._arrive, self._spare, self._readmit, self._further_check))()
        if how == "fresh":
            return self._fresh_run()
        tested = {node.name for node in self._last[1].nodes if node.tested}
        redo = sorted(self._redo.intersection(site.included, tested))
        arguments = [f"--nodes={','.join(redo)}"] if redo else []
        arguments += [chance.choice(_SELECTIONS)] if self._sometimes(0.05) else []
        arguments += ["--soak=1m"] if self._sometimes(0.04) else []
        return self._go(f"--resume={self._last[0]}", *arguments)

    def _fresh_run(self):
        arguments, names = [], self._site.included
        if self._sometimes(0.15):
            arguments = [self._chance.choice(_SELECTIONS)]
        elif self._sometimes(0.07):
            node, *partners = self._chance.sample(names, min(len(names), self._chance.randint(3, 4)))
            arguments = [f"--nodes={node}", f"--partners={','.join(partners)}"]
        self._go(f"--sim-seed={self._seed}", *arguments)

    def _go(self, *arguments):
        site, folder = self._site, self._site.folder / f"run-{len(self.log) + 1}"
        kind = next((k for k in ("resume", "rejudge") if arguments[0].startswith(f"--{k}")), "fresh")
        faults = [] if kind == "rejudge" else [f"--fault={text}" for text in site.fault_texts()]
        paper = {key: list(site.document[key]) for key in ("waivers", "excluded")} | {"nodes": [*site.racks]}
        try:
            results = self._run(site.write(), folder, [*arguments, *faults])
        except pytest.UsageError as error:
            self.log.append(([*arguments, *faults], paper, str(error)))
            self.counts[f"{kind} refused"] += 1
            if kind == "fresh":
                raise
            if kind == "resume":  # The cluster has changed, so the last run must not be judged again.
                self._fresh_run()
            return
        self.log.append(([*arguments, *faults], paper, results))
        self._last = folder, results
        self.counts[kind] += 1
        self._hold_to_the_rules(results, kind)

    def _hold_to_the_rules(self, results, kind):
        site, where = self._site, f"seed {self._seed}, run {len(self.log)}"
        self.counts["waived findings"] += len(results.waived_findings)
        if results.verdict == "accepted" and not results.partial:
            self.counts["whole acceptances"] += 1
            self.counts["whole acceptances on earlier evidence"] += kind != "fresh"
            self.counts["whole acceptances with a fault"] += any(f.kind.is_fault for f in site.faults)
            # To waive one of a finding's suspects is to waive them all.
            unnamed, waived = site.unnamed_faults(), results.waived_findings
            hidden = [fault for fault in unnamed if not any(site.is_suspected(fault, f) for f in waived)]
            self.counts["whole acceptances through another suspect"] += hidden != unnamed
            self.counts["false acceptances"] += bool(hidden)
            self.violations += [f"{where}: accepted with {fault}" for fault in hidden]
        for finding in filter(deserves_bundle, results.findings):
            self.counts["bundles"] += 1
            if not all(map(site.is_broken, finding.parts)):
                self.counts["false bundles"] += 1
                self.violations.append(f"{where}: a bundle for a healthy part, {finding.headline}")

    def _add(self, *faults):
        """Unless the simulator refuses them, as it does a RoCE setting on InfiniBand."""
        site = self._site
        places = {(f.kind.cause, f.node, f.part) for f in site.faults}
        if any((f.kind.cause, f.node, f.part) in places for f in faults):
            return
        # Crossed twice, a node's two cables are right again.
        if any(
            f.kind.cause == g.kind.cause == "miscabled-rail" and f.node == g.node
            for f in faults
            for g in site.faults
        ):
            return
        with_them = replace(site, faults=[*site.faults, *faults])
        try:
            open_cluster(load(site.write()), simulated=True, faults=with_them.fault_texts()).close()
        except ValueError:
            return
        site.faults += faults
        self.counts["faults"] += len(faults)

    def _draw(self, kinds=None, node=None):
        """Often on or beside a node that has a fault already, where one can hide the other."""
        chance, names = self._chance, list(self._site.racks)
        kinds = kinds or chance.choices(_GROUPS, (5, 3, 3, 5, 2))[0]
        number = chance.randrange(2)
        if node is None and self._site.faults and self._sometimes(0.6):
            other = chance.choice(self._site.faults)
            node = names[(names.index(other.node) + chance.choice((-1, 0, 1))) % len(names)]
            number = other.number if self._sometimes(0.7) else number
        return Planted(chance.choice(kinds), node or chance.choice(names), number)

    def _plant(self):
        site = self._site
        has_racks = len(set(site.racks.values())) > 1
        if self._sometimes(0.2 if has_racks else 0.02):
            self._add(self._draw(planted.LEAVES))
        elif self._sometimes(0.15 if has_racks else 0.03):
            fault = self._draw(planted.RACK_WIDE)
            rack = [name for name in site.racks if site.racks[name] == site.racks[fault.node]]
            rails = (0, 1) if fault.kind.on == "port" and self._sometimes(0.6) else (fault.number,)
            self._add(*(Planted(fault.kind, name, rail) for name in rack for rail in rails))
        else:
            self._add(self._draw())

    def _arrive(self):
        """What leaves no trace comes with a reboot or a new part, since otherwise nobody could know."""
        fault = self._draw()
        if fault.kind.traceless:
            self._leave_trace(fault)
        self._add(fault)

    def _leave_trace(self, fault):
        if fault.kind.broken in ("hca", "gpu") and self._sometimes(0.6):
            self._site.traces.append(f"part-replaced@{fault.node}/{fault.part}")
        else:
            self._site.traces.append(f"node-rebooted@{fault.node}")

    def _repair(self, fault):
        site = self._site
        site.faults.remove(fault)
        self.counts["repairs"] += 1
        if fault.kind.on == "leaf":
            rack = (name for name in site.racks if site.racks[name] == site.racks[fault.node])
            self._redo.update(rack if self._sometimes(0.7) else ())
        elif self._sometimes(0.5 if fault.kind.broken else 0.2):
            self._leave_trace(fault)
        elif self._sometimes(0.6 if fault.kind.traceless else 0.1):
            self._redo.add(fault.node)

    def _waive(self):
        site = self._site
        fault = self._chance.choice(site.faults) if site.faults and self._sometimes(0.8) else self._draw()
        waiver = {"check": self._chance.choice(("*", "*", "*", "*", "test_write*", _LLDP))}
        waiver |= {} if fault.kind.on == "leaf" else {"nodes": fault.node}
        waiver |= (
            {"hca": fault.hca} if fault.hca and (fault.kind.on == "leaf" or self._sometimes(0.7)) else {}
        )
        site.document["waivers"].append(
            waiver | _EXCUSE | ({"expires": "2020-01-01"} if self._sometimes(0.08) else {})
        )

    def _waive_findings(self):
        """As someone would who trusts the report."""
        for finding in self._last[1].findings:
            for part in finding.parts if finding.certainty == "confirmed" else ():
                if part.node in self._site.racks:
                    waiver = {"check": "*", "nodes": part.node} | ({"hca": part.hca} if part.hca else {})
                    self._site.document["waivers"].append(waiver | _EXCUSE)

    def _node_to_take_out(self):
        names = self._site.included
        faulty = [fault.node for fault in self._site.faults if fault.node in names]
        return (
            self._chance.choice(faulty if faulty and self._sometimes(0.8) else names)
            if len(names) > 2
            else None
        )

    def _exclude(self):
        if name := self._node_to_take_out():
            self._site.document["excluded"].append({"nodes": name, "reason": "under repair"})

    def _readmit(self):
        if excluded := self._site.document["excluded"]:
            excluded.pop(0)

    def _drop(self):
        site, name = self._site, self._node_to_take_out()
        if name is None or list(site.racks.values()).count(site.racks[name]) < 3:
            return
        rack = site.racks.pop(name)
        neighbour = next(other for other in site.racks if site.racks[other] == rack)
        site.faults = [
            replace(fault, node=neighbour) if fault.node == name else fault
            for fault in site.faults
            if fault.node != name or fault.kind.on == "leaf"
        ]
        site.traces = [trace for trace in site.traces if f"@{name}" not in trace]
        site.document["waivers"] = [each for each in site.document["waivers"] if each.get("nodes") != name]

    def _spare(self):
        self._numbers += 1
        name = node_name(self._numbers)
        self._site.racks[name] = self._chance.choice(list(self._site.racks.values()))
        if self._sometimes(0.5):
            self._add(self._draw(node=name))

    def _further_check(self):
        section, key, value = self._chance.choice(_FURTHER_CHECKS)
        document = self._site.document
        document[section] = document.get(section, {}) | {key: value} if key else value
