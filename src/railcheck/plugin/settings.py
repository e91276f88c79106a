"""What the options and the inventory make of a run. Mistakes are found here, before any connection."""

from argparse import Namespace
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import pytest

from railcheck.inventory.load import load
from railcheck.inventory.model import Inventory, InventoryError
from railcheck.inventory.ranges import fold
from railcheck.judge.baseline import Baseline
from railcheck.measure import store
from railcheck.measure.history import PastRun
from railcheck.measure.launchers import own_job_id
from railcheck.measure.pairings import reseat
from railcheck.measure.scope import Scope
from railcheck.measure.seats import seating
from railcheck.plugin.earlier_run import EarlierRun
from railcheck.report.baseline import read_baseline
from railcheck.report.run_folder import RunError


@dataclass(frozen=True)
class Settings:
    inventory: Inventory
    scope: Scope
    simulated: bool
    seed: int
    faults: list[str]
    baseline: Baseline | None = None
    baseline_path: Path | None = None
    earlier: EarlierRun | None = None
    rejudge: bool = False
    redo: tuple[str, ...] = ()
    """The nodes that a resumed run measures again, whatever their state."""

    def without(self, left_alone: Mapping[str, str], job_id: int | None) -> "Settings":
        """Under --idle, once the nodes are known. `job_id` is of the allocation that holds the others."""
        scope, document = self.scope, self.inventory.document
        nodes, partners = (
            tuple(name for name in own if name not in left_alone) for own in (scope.nodes, scope.partners)
        )
        seats = seating(self.inventory, (name for name in scope.loadable if name not in left_alone))
        scope = replace(scope, nodes=nodes, partners=partners, seats=seats, left_alone=dict(left_alone))
        if job_id is None:
            return replace(self, scope=scope)
        slurm = document.nccl.slurm.model_copy(update={"job_id": job_id})
        document = document.model_copy(update={"nccl": document.nccl.model_copy(update={"slurm": slurm})})
        inventory = replace(self.inventory, document=document)
        return replace(self, inventory=inventory, scope=replace(scope, own_job_id=str(job_id)))

    @property
    def newer_checks(self) -> list[str]:
        return self.earlier.newer_checks if self.earlier else []

    @property
    def history(self) -> list[PastRun]:
        return self.earlier.history if self.earlier else []

    @property
    def roster(self) -> list[str]:
        """Every node that this run or one before it declared."""
        before = (self.earlier.header.roster or self.earlier.declared) if self.earlier else ()
        return list(dict.fromkeys([*before, *self.inventory.declared]))


def settings_from(option: Namespace) -> Settings:
    try:
        inventory = _inventory(option)
        fresh = not (option.resume or option.rejudge)
        settings = _fresh(inventory, option) if fresh else _from_earlier(inventory, option)
        if settings.faults and not settings.simulated:
            raise pytest.UsageError("--fault is for the simulator only; add --simulate to rehearse")
        if path := option.baseline or (settings.earlier and settings.earlier.header.baseline):
            baseline = read_baseline(path, inventory, settings.scope, simulated=settings.simulated)
            settings = replace(settings, baseline=baseline, baseline_path=path.resolve())
    except (InventoryError, RunError, store.EvidenceError) as error:
        raise pytest.UsageError(str(error)) from None
    return settings


def scope_from(inventory: Inventory, option: Namespace) -> Scope:
    nodes = inventory.select("--nodes", option.nodes)
    partners = inventory.select("--partners", option.partners) if option.partners is not None else ()
    if partners and option.nodes is None:
        raise pytest.UsageError("--partners needs --nodes, which names the nodes under test")
    partners = tuple(name for name in partners if name not in nodes)
    pairing: Literal["ring", "all"] = option.pairs or "ring"
    seated = {*nodes, *partners, *(inventory.excluded if option.nodes is None else ())}
    seats = seating(inventory, (name for name in inventory.declared if name in seated))
    return Scope(nodes, partners, pairing, option.soak, option.load_busy_nodes, own_job_id(inventory), seats)


def _inventory(option: Namespace) -> Inventory:
    inventory = load(Path(option.railcheck))
    if not option.accept_new_host_keys:
        return inventory
    ssh = inventory.document.ssh.model_copy(update={"accept_new_host_keys": True})
    return replace(inventory, document=inventory.document.model_copy(update={"ssh": ssh}))


def _fresh(inventory: Inventory, option: Namespace) -> Settings:
    simulated = option.simulate or inventory.document.transport == "simulator"
    if option.idle and option.load_busy_nodes:
        raise pytest.UsageError(
            "--idle leaves busy nodes alone, so it cannot be given with --load-busy-nodes"
        )
    scope = replace(scope_from(inventory, option), idle=option.idle)
    return Settings(inventory, scope, simulated, option.sim_seed or 0, option.fault)


def _from_earlier(inventory: Inventory, option: Namespace) -> Settings:
    flag, run = ("--resume", option.resume) if option.resume else ("--rejudge", option.rejudge)
    clashing = ["pairs", "partners", "idle", *(["rejudge"] if option.resume else ["nodes", "fault", "soak"])]
    if clash := next((name for name in clashing if getattr(option, name)), None):
        raise pytest.UsageError(
            f"--{clash} cannot be given with {flag}, which takes over the earlier run's choices"
        )
    earlier = EarlierRun(run, rejudged=not option.resume)
    header = earlier.header
    if not header.simulated and (option.simulate or inventory.document.transport == "simulator"):
        raise pytest.UsageError(f"{run} ran on a real cluster, so it cannot go on in the simulator")
    was_in_use = header.scope.left_alone if header.scope.idle and not option.resume else {}
    scope = _scope_after(earlier, inventory, without=was_in_use)
    if option.resume:
        if option.soak and option.soak < (scope.soak_s or 0):
            raise pytest.UsageError(
                f"--soak: {run} soaked for {scope.soak_s} s, and less would clear nothing"
            )
        soak_s, job_id = option.soak or scope.soak_s, own_job_id(inventory)
        scope = replace(
            scope, soak_s=soak_s, load_busy_nodes=option.load_busy_nodes, own_job_id=job_id, idle=False
        )
    redo = inventory.select("--nodes", option.nodes) if option.nodes is not None else ()
    if outside := set(redo) - set(scope.nodes):
        raise pytest.UsageError(f"--nodes: {run} did not test {fold(outside)}")
    seed = header.sim_seed if option.sim_seed is None else option.sim_seed
    settings = Settings(inventory, scope, header.simulated, seed, option.fault)
    return replace(settings, earlier=earlier, rejudge=not option.resume, redo=redo)


def _scope_after(earlier: EarlierRun, inventory: Inventory, *, without: Collection[str]) -> Scope:
    """The earlier run's, less the nodes that have left and, if it tested all, with those that have come."""
    old = earlier.header.scope
    tested = inventory.nodes if earlier.tested_every_node else set(old.nodes)
    nodes = tuple(name for name in inventory.nodes if name in tested and name not in without)
    partners = tuple(name for name in old.partners if name in inventory.nodes)
    if not nodes:
        raise pytest.UsageError(f"the inventory has none of the nodes of {earlier.folder}, {fold(old.nodes)}")
    seats = old.seats or seating(inventory, (name for name in earlier.declared if name in old.loadable))
    return replace(old, nodes=nodes, partners=partners, seats=tuple(reseat(seats, (*nodes, *partners))))
