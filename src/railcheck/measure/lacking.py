"""What stored evidence lacks for the selected tests, and only a visit to the cluster could give."""

from collections import defaultdict

from railcheck.inventory.ranges import fold
from railcheck.judge.facts import Node, keys, reads
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.load_phases import missing_requests
from railcheck.measure.needs import Needs
from railcheck.measure.shapes.leaf_to_leaf.running import leaf_rounds


def lacking(judged: JudgedRun, needs: Needs) -> list[str]:
    """Each as in "write on gpu[02,04]"."""
    nodes: defaultdict[str, set[str]] = defaultdict(set)
    for name in needs.facts - judged.records.nodes["before"].keys():
        nodes["the facts"].add(name)
    for node in judged.fleet.nodes:
        outputs = node.evidence.record.outputs
        for what in _unread_parts(node) if node.name in needs.facts else ():
            nodes[f"the facts of {what}"].add(node.name)
        if needs.commands_on(node).keys() - outputs.keys():
            nodes["a site check's command"].add(node.name)
    loads = (load for loads in leaf_rounds(judged) for load in loads) if needs.leaf_load else ()
    for request in missing_requests(judged, needs, [*needs.requests, *loads]):
        nodes[request.benchmark].update(request.nodes)
    return [f"{what} on {fold(names)}" for what, names in sorted(nodes.items())]


def _unread_parts(node: Node) -> list[str]:
    """Those that the earlier inventory did not declare, and that would now look missing."""
    record = node.evidence.record
    folders = {port.label: f"{keys.RDMA_DEVICES}/{port.hca}/ports/{port.number}" for port in node.spec.ports}
    unread = [
        label
        for label, folder in folders.items()
        if f"{folder}/state" in record.files and f"{folder}/link_layer" not in record.files
    ]
    return unread + (
        ["the GPUs"] if node.expect.gpus and reads.GPU_PROCESSES.key not in record.outputs else []
    )
