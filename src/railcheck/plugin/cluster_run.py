"""The part of a run that touches the cluster."""

from collections.abc import Callable, Collection
from pathlib import Path

import pytest

from railcheck.diagnose.results import Finding
from railcheck.judge.catalogue.dcgm import DIAGNOSTIC
from railcheck.judge.records import Records
from railcheck.measure import gathering, resume, terms
from railcheck.measure.connect import holder, open_cluster
from railcheck.measure.idle import IdleNodes
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.lacking import lacking
from railcheck.measure.load_phases import LoadPhases, Progress
from railcheck.measure.needs import Needs
from railcheck.measure.rma_logs import dossier_batch
from railcheck.measure.store import EVIDENCE_FOLDER, Header, Store, read_records
from railcheck.plugin.earlier_run import EarlierRun
from railcheck.plugin.options import LOADS_GPUS
from railcheck.plugin.settings import Settings
from railcheck.report.bundle_contents import deserves_bundle
from railcheck.report.text import counted


class ClusterRun:
    def __init__(self, settings: Settings, tell: Callable[[Progress], None]) -> None:
        """Raises for a bad fault and for altered evidence, before anything is written."""
        self._settings = settings
        self._tell = tell
        self._records = read_records(settings.earlier.folder / EVIDENCE_FOLDER) if settings.earlier else None
        self._earlier: resume.Earlier | None = None
        self.changes_on_nodes: list[str] = []
        self._cluster = None
        self._loaded: set[str] = set()
        if not settings.rejudge:
            self._cluster = open_cluster(
                settings.inventory,
                simulated=settings.simulated,
                seed=settings.seed,
                faults=settings.faults,
                roster=settings.roster,
                loaded=self._loaded,
                soak_s=settings.scope.soak_s or 0,
                in_service=settings.scope.idle,
            )
        self._idle: IdleNodes | None = None
        self._judged: JudgedRun | None = None
        self._store: Store

    def narrow_to_idle(self) -> Settings:
        """The settings for the nodes that are free, which are held from now on."""
        settings, cluster = self._settings, self._cluster
        assert cluster
        self._loaded.update(settings.scope.loadable)
        self._idle = IdleNodes(cluster, settings.inventory)
        left_alone = self._idle.find_and_hold(settings.scope.loadable, settings.scope.soak_s or 0)
        self._settings = settings.without(left_alone, self._idle.job_id)
        return self._settings

    @property
    def judged(self) -> JudgedRun:
        """Over whatever evidence there is by now."""
        if self._judged is None:
            settings = self._settings
            self._judged = JudgedRun(
                settings.inventory, settings.scope, self._store.records, settings.baseline
            )
        return self._judged

    def begin(self, folder: Path, header: Header, needs: Needs) -> None:
        """Raises UsageError if an inventory that is only to be judged again needs new measurements."""
        settings = self._settings
        if settings.earlier and self._records:  # Only now, after collection, are a site's benchmarks known.
            self._earlier, self._records = _as_earlier(settings, settings.earlier, self._records), None
        if settings.rejudge and settings.earlier and settings.earlier.has_finished and self._earlier:
            records = resume.rejudged(self._earlier, settings.inventory)
            if lacks := lacking(JudgedRun(settings.inventory, settings.scope, records, None), needs):
                run = settings.earlier.folder
                raise pytest.UsageError(
                    f"--rejudge: the inventory differs from that of {run}, which lacks {'; '.join(lacks)}. "
                    f"--resume={run} measures only what is missing"
                )
        self._store = Store(folder / EVIDENCE_FOLDER, header)

    def run(self, needs: Needs, has_failed_enough: Callable[[], bool] = lambda: False) -> None:
        settings, store, cluster = self._settings, self._store, self._cluster
        inventory, scope = settings.inventory, settings.scope
        if cluster is None:
            assert self._earlier
            resume.copy_all(resume.rejudged(self._earlier, inventory), store)
            return
        if any(request.benchmark == DIAGNOSTIC.name for request in needs.requests):
            self._tell(Progress(f"dcgm_level is set, so {LOADS_GPUS}"))
        claims = needs.claims(inventory, scope, holder())
        if needs.requests and inventory.document.nccl.ranks_run_on_hosts:  # An MPIJob claims for itself.
            self._loaded.update(name for name, claim in claims.items() if claim)
        try:
            if claims:
                self._tell(Progress(f"Reading the facts of {counted(len(claims), 'node')}"))
                store.add_records("before", gathering.read_facts(cluster, inventory, claims))
            gathering.run_probes(cluster, inventory, needs, store)
        finally:  # A resumed run that is interrupted here must not lose what it was given.
            if self._earlier:
                carry_over = resume.CarryOver(self._earlier, store, inventory, scope, settings.redo)
                carry_over.store()
                self._earlier, self.changes_on_nodes = None, carry_over.changes()
        LoadPhases(cluster, self.judged, store, self._tell, self._idle).run(needs, has_failed_enough)

    def read_rma_logs(self, findings: Collection[Finding]) -> None:
        """What only an RMA bundle needs, from the nodes that have a faulty part."""
        parts = [part for finding in findings if deserves_bundle(finding) for part in finding.parts]
        with_gpu = {part.node for part in parts if part.type == "gpu"}
        nodes = [node for node in self.judged.fleet.nodes if any(part.node == node.name for part in parts)]
        if self._cluster and nodes:
            self._tell(Progress("Reading logs for the RMA bundles"))
            batches = {node.name: dossier_batch(node, gpu_report=node.name in with_gpu) for node in nodes}
            self._store.add_records("dossier", gathering.ask(self._cluster, batches))

    def close(self) -> None:
        cluster, self._cluster = self._cluster, None
        if cluster:
            cluster.close()


def _as_earlier(settings: Settings, run: EarlierRun, records: Records) -> resume.Earlier:
    soaks_s = run.header.scope.soak_s or settings.scope.soak_s, settings.scope.soak_s
    reshaped = terms.reshaped_benchmarks(run.header.inventory, settings.inventory, soaks_s)
    return resume.Earlier(records, run.history, reshaped)
