"""The part of a run that touches the cluster."""

from collections.abc import Callable, Collection
from pathlib import Path

from railcheck.diagnose.results import Finding
from railcheck.measure import earlier, gathering
from railcheck.measure.assessor import Assessor
from railcheck.measure.campaign import Campaign, Progress
from railcheck.measure.connect import holder, open_cluster
from railcheck.measure.dossier import dossier_batch
from railcheck.measure.needs import Needs
from railcheck.measure.store import Header, Store, read_records
from railcheck.plugin.settings import EVIDENCE, Settings
from railcheck.report.dossiers import deserves_bundle


class Measuring:
    def __init__(self, settings: Settings, tell: Callable[[Progress], None]) -> None:
        """Raises for a bad fault and for altered evidence, before anything is written."""
        self._settings = settings
        self._tell = tell
        run = settings.resume or settings.rejudge
        self._earlier = read_records(run / EVIDENCE) if run else None
        self._cluster = None
        if not settings.rejudge:
            simulated, seed, faults = settings.simulated, settings.seed, settings.faults
            self._cluster = open_cluster(settings.inventory, simulated=simulated, seed=seed, faults=faults)
        self._assessor: Assessor | None = None
        self._store: Store

    @property
    def assessor(self) -> Assessor:
        """Over whatever evidence there is by now."""
        if self._assessor is None:
            settings = self._settings
            self._assessor = Assessor(
                settings.inventory, settings.scope, self._store.records, settings.baseline
            )
        return self._assessor

    def begin(self, folder: Path, header: Header) -> None:
        self._store = Store(folder / EVIDENCE, header)

    def run(self, needs: Needs) -> None:
        settings, store, cluster = self._settings, self._store, self._cluster
        if cluster is None:
            assert self._earlier
            earlier.copy_all(self._earlier, store)
            return
        claims = needs.claims(settings.inventory, settings.scope, holder())
        try:
            if claims:
                self._tell(Progress(f"Reading the facts of {len(claims)} nodes"))
                store.add_records("before", gathering.read_facts(cluster, settings.inventory, claims))
        finally:  # A resumed run that is interrupted here must not lose what it was given.
            if self._earlier:
                earlier.carry_over(self._earlier, store, settings.inventory, settings.scope, settings.redo)
                self._earlier = None
        gathering.run_probes(cluster, settings.inventory, settings.scope, needs, store)
        Campaign(cluster, self.assessor, store, self._tell).run(needs)

    def read_dossiers(self, findings: Collection[Finding]) -> None:
        """What only an RMA bundle needs, from the nodes that have a faulty part."""
        parts = [part for finding in findings if deserves_bundle(finding) for part in finding.parts]
        with_gpu = {part.node for part in parts if part.type == "gpu"}
        nodes = [node for node in self.assessor.fleet.nodes if any(part.node == node.name for part in parts)]
        if self._cluster and nodes:
            self._tell(Progress("Reading logs for the RMA bundles"))
            batches = {node.name: dossier_batch(node, gpu_report=node.name in with_gpu) for node in nodes}
            self._store.add_records("dossier", gathering.ask(self._cluster, batches))

    def close(self) -> None:
        cluster, self._cluster = self._cluster, None
        if cluster:
            cluster.close()
