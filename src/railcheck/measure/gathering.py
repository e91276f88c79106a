"""Read nodes in batches, and store what they answer."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from railcheck.inventory.model import Inventory
from railcheck.judge.facts import Fleet, keys
from railcheck.judge.records import NodeRecord
from railcheck.judge.subject import Subject
from railcheck.measure import facts, probes
from railcheck.measure.needs import Needs
from railcheck.measure.store import Store
from railcheck.remote.protocol import Batch, Cluster, Command, Lost
from railcheck.tools import slurm

_SQUEUE_TIMEOUT_S = 10


def ask(cluster: Cluster, batches: Mapping[str, Batch]) -> dict[str, NodeRecord]:
    return {
        name: NodeRecord(lost=reply)
        if isinstance(reply, Lost)
        else NodeRecord(reply.files, reply.links, reply.outputs)
        for name, reply in cluster.exchange(batches).items()
    }


def _read(cluster: Cluster, batches: Mapping[str, Batch]) -> dict[str, NodeRecord]:
    """For batches that change nothing, and so can be sent again if a Slurm epilog ends the login."""
    return ask(cluster, {name: replace(batch, repeatable=True) for name, batch in batches.items()})


def read_facts(cluster: Cluster, inventory: Inventory, claims: Mapping[str, str]) -> dict[str, NodeRecord]:
    """Two round trips a node. `claims` names the nodes; one with an empty claim is read but not held."""
    first = {}
    for name, claim in claims.items():
        batch = facts.first_batch(inventory, inventory.nodes[name])
        squeue = {keys.SLURM_JOBS: Command(slurm.jobs_argv(name), _SQUEUE_TIMEOUT_S)} if claim else {}
        first[name] = replace(batch, claim=claim, run={**batch.run, **squeue})
    container = inventory.document.container
    pulls = (
        _read(cluster, dict.fromkeys(claims, facts.pull_batch(container)))
        if container and container.pull
        else {}
    )
    records = _read(cluster, first)
    for name, record in pulls.items():
        records[name].merge(record)
    second = {node.name: facts.second_batch(node) for node in Fleet(inventory, records).nodes}
    for name, record in _read(cluster, second).items():
        records[name].merge(record)
    return records


def probe_replies(
    cluster: Cluster,
    inventory: Inventory,
    records: Mapping[str, NodeRecord],
    wanted: Mapping[str, Collection[Subject]],
) -> Iterator[dict[str, NodeRecord]]:
    """Step by step. Merge each into `records`, since a sweep of the fabric decides what is asked next."""
    while wanted and (batches := probes.probe_batches(Fleet(inventory, records), wanted)):
        yield ask(cluster, batches)
        wanted = {probe: subjects for probe, subjects in wanted.items() if probe != "ping"}
        if not any(key.startswith(keys.IB_FABRIC) for batch in batches.values() for key in batch.run):
            return


def run_probes(cluster: Cluster, inventory: Inventory, needs: Needs, store: Store) -> None:
    """And what a site's checks run."""
    for replies in probe_replies(cluster, inventory, store.records.nodes["before"], needs.probes):
        store.add_records("before", replies)
    fleet = Fleet(inventory, store.records.nodes["before"])
    if batches := {node.name: Batch(run=run) for node in fleet.nodes if (run := needs.commands_on(node))}:
        store.add_records("before", ask(cluster, batches))


def read_again(cluster: Cluster, fleet: Fleet, names: Collection[str], store: Store) -> None:
    """Counters and the kernel log, after the load."""
    batches = {}
    for node in fleet.nodes:
        if (of_switches := probes.counters_again(node)) or node.name in names:
            batch = facts.after_batch(node)
            batches[node.name] = replace(batch, run={**batch.run, **of_switches})
    store.add_records("after", _read(cluster, batches))
