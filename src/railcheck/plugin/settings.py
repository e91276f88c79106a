"""What the options and the inventory make of a run. Mistakes are found here, before any connection."""

from argparse import Namespace
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import pytest

from railcheck.inventory.load import load
from railcheck.inventory.model import Inventory, InventoryError
from railcheck.inventory.ranges import fold
from railcheck.judge.baseline import Baseline
from railcheck.measure import earlier, store
from railcheck.measure.launchers import own_job_id
from railcheck.measure.scope import Scope
from railcheck.report.baseline import read_baseline
from railcheck.report.run_folder import RunError, read_results

EVIDENCE = "evidence"


@dataclass(frozen=True)
class Settings:
    inventory: Inventory
    scope: Scope
    simulated: bool
    seed: int
    faults: list[str]
    baseline: Baseline | None = None
    baseline_path: Path | None = None
    earlier: store.Header | None = None
    resume: Path | None = None
    rejudge: Path | None = None
    redo: tuple[str, ...] = ()
    """The nodes that a resumed run measures again."""


def settings_from(option: Namespace) -> Settings:
    try:
        inventory = _inventory(option)
        fresh = not (option.resume or option.rejudge)
        settings = _fresh(inventory, option) if fresh else _from_earlier(inventory, option)
        if settings.faults and not settings.simulated:
            raise pytest.UsageError("--fault is for the simulator only; add --simulate to rehearse")
        if path := option.baseline or (settings.earlier and settings.earlier.baseline):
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
    return Scope(nodes, partners, pairing, option.soak, option.load_busy_nodes, own_job_id(inventory))


def _inventory(option: Namespace) -> Inventory:
    inventory = load(Path(option.railcheck))
    if not option.accept_new_host_keys:
        return inventory
    ssh = inventory.document.ssh.model_copy(update={"accept_new_host_keys": True})
    return replace(inventory, document=inventory.document.model_copy(update={"ssh": ssh}))


def _fresh(inventory: Inventory, option: Namespace) -> Settings:
    simulated = option.simulate or inventory.document.transport == "simulator"
    return Settings(inventory, scope_from(inventory, option), simulated, option.sim_seed or 0, option.fault)


def _from_earlier(inventory: Inventory, option: Namespace) -> Settings:
    flag, run = ("--resume", option.resume) if option.resume else ("--rejudge", option.rejudge)
    clashing = ["pairs", "partners", "soak", *(["rejudge"] if option.resume else ["nodes", "fault"])]
    if clash := next((name for name in clashing if getattr(option, name)), None):
        raise pytest.UsageError(
            f"--{clash} cannot be given with {flag}, which takes over the earlier run's choices"
        )
    header = store.read_header(run / EVIDENCE)
    # A run that was killed has no results, and then only the sums themselves vouch for the evidence.
    if (run / "results.json").exists() and read_results(run).evidence_sha256 != store.sums_sha256(
        run / EVIDENCE
    ):
        raise store.EvidenceError(
            f"{run / EVIDENCE / store.SUMS} was altered: results.json has another checksum"
        )
    if not header.simulated and (option.simulate or inventory.document.transport == "simulator"):
        raise pytest.UsageError(f"{run} ran on a real cluster, so it cannot go on in the simulator")
    allowed = earlier.JUDGING_KEYS if option.rejudge else ()
    if changed := [
        topic for topic in earlier.changed_topics(header.inventory, inventory) if topic not in allowed
    ]:
        rule = f"only {', '.join(allowed)} may differ" if allowed else "start a new run"
        raise pytest.UsageError(
            f"{flag}: the inventory differs from that of {run} in {', '.join(changed)}; {rule}"
        )
    redo = inventory.select("--nodes", option.nodes) if option.nodes is not None else ()
    if outside := set(redo) - set(header.scope.nodes):
        raise pytest.UsageError(f"--nodes: {run} did not test {fold(outside)}")
    scope = header.scope
    if option.resume:
        scope = replace(scope, load_busy_nodes=option.load_busy_nodes, own_job_id=own_job_id(inventory))
    seed = header.sim_seed if option.sim_seed is None else option.sim_seed
    settings = Settings(inventory, scope, header.simulated, seed, option.fault)
    return replace(settings, earlier=header, resume=option.resume, rejudge=option.rejudge, redo=redo)
