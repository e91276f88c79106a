"""Each node's NVLink domain, from the cluster UUID of its GPUs."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from railcheck.bringup.discover.draft import Remarks
from railcheck.bringup.discover.majority import by_half, usual
from railcheck.inventory.ranges import fold
from railcheck.judge.facts import Node, reads
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.nvlink_domains import clique_of

_WHOLE_DOMAIN = 18


def find_domains(
    nodes: Sequence[Node], names: Sequence[str], remarks: Remarks, *, is_rack: bool
) -> dict[str, str]:
    """By node. `names` also has those that did not answer. Each domain is called after its first node."""
    cliques = {node.name: clique for node in nodes if (clique := clique_of(node))}
    uuids = {name: clique.cluster_uuid for name, clique in cliques.items()}
    if not (is_rack or len(set(uuids.values())) < len(uuids)):
        return {}
    sizes, place = Counter(uuids.values()), {name: place for place, name in enumerate(names)}
    if unknown := [name for name in names if name not in uuids]:
        remarks.checks.append(
            f"{fold(unknown)} showed no cluster UUID, so the NVLink domain there is a guess."
        )
    for name in unknown:
        with_room = (other for other in uuids if sizes[uuids[other]] < _WHOLE_DOMAIN)
        nearest = min(with_room, key=lambda other: abs(place[other] - place[name]), default=None)
        uuids[name] = uuids[nearest] if nearest else name
        sizes[uuids[name]] += 1
    for uuid in sizes:
        own = {name: clique.number for name, clique in cliques.items() if clique.cluster_uuid == uuid}
        for name, number in own.items():
            remarks.compare(name, "the NVLink clique", number, usual(own.values()))
    if not by_half(if_known(partial(node.evidence.read, reads.IMEX)) for node in nodes):
        remarks.checks.append(
            "IMEX does not answer, which a run fails. If each job starts it, set expect.imex: per_job."
        )
    firsts = {uuids[name]: name for name in reversed(names)}
    return {name: firsts[uuids[name]] for name in names}
