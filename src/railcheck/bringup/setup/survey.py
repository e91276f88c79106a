"""Reads all that setup decides by. Nothing is changed."""

from collections.abc import Sequence

from railcheck.bringup import routing
from railcheck.bringup.setup import gateways, lldp, packages
from railcheck.inventory.model import Inventory
from railcheck.judge.facts import Fleet, reads
from railcheck.measure.gathering import ask, read_facts
from railcheck.remote.protocol import Batch, Cluster


def survey(cluster: Cluster, inventory: Inventory, names: Sequence[str], claim: str) -> Fleet:
    """Of the nodes that are not named only the addresses are read, so that none is given out twice."""
    records = read_facts(cluster, inventory, dict.fromkeys(names, claim))
    batches = {
        node.name: Batch(
            reads=(packages.OS_RELEASE,), run=routing.COMMANDS | gateways.COMMANDS | lldp.commands(node)
        )
        for node in Fleet(inventory, records).nodes
    }
    addresses = Batch(run={reads.INTERFACES.key: routing.COMMANDS[reads.INTERFACES.key]})
    batches |= {name: addresses for name in inventory.nodes if name not in records}
    for name, record in ask(cluster, batches).items():
        records.setdefault(name, record).merge(record)
    return Fleet(inventory, records)
