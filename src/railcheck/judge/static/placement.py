"""Where each HCA sits: near its GPU, and under the name that the other nodes give that place."""

from collections.abc import Hashable, Iterator
from functools import partial

from railcheck.judge.checking import Failure, NotApplicable, Reading, record
from railcheck.judge.facts import Fleet, Node, Port
from railcheck.judge.facts.evidence import hidden_by_vm, unreadable
from railcheck.judge.static.blame import failing_on, unless_explained_by
from railcheck.judge.static.uniformity import expect_usual, tallies
from railcheck.tools import topology


def expect_near_its_gpus(port: Port, fleet: Fleet) -> None:
    __tracebackhide__ = True
    with unless_explained_by(partial(expect_own_name, fleet=fleet), port):
        _expect_distance(port)


def expect_own_name(port: Port, fleet: Fleet) -> None:
    """Fails if the name has gone to another of the node's declared cards."""
    __tracebackhide__ = True
    with failing_on("hca-names-differ"):
        port.require_own_netdev()
    groups = tallies(fleet, _position_votes)
    product, pci = port.node.product, port.pcie.address
    for place, other in enumerate(port.node.ports):
        counts = groups[product, place].counts
        if 2 * counts[pci] > counts.total() and other.pci != pci:
            message = f"{port.label} is at {pci}, which is {other.label} on the other nodes"
            raise Failure(message, cause="hca-names-differ", at=port.subject)


def expect_usual_positions(node: Node, fleet: Fleet) -> None:
    __tracebackhide__ = True
    present = [port for port in node.ports if port.exists]
    if present and all(port.is_software for port in present):
        raise NotApplicable("Soft-RoCE has no PCI device")
    if node.is_virtual:
        raise hidden_by_vm("the cards' real PCI addresses")
    # When a card goes, the names of the later ones move up.
    for port in node.ports:
        port.require_present()
    cards = [port for port in present if not port.is_software]
    for port in cards:
        expect_own_name(port, fleet)
    groups = tallies(fleet, _position_votes)
    for port in cards:
        tally, what = groups[_position_group(port)], f"the PCI address of {port.label}"
        with unless_explained_by(_expect_distance, port):
            expect_usual(what, port.pcie.address, tally, cause="hca-names-differ", at=port.subject)


def _expect_distance(port: Port) -> None:
    __tracebackhide__ = True
    node, hca, limit = port.node, port.spec.hca, port.node.expect.gpu_hca_distance or "SYS"
    if port.is_software:
        raise NotApplicable("Soft-RoCE has no PCI device")
    if not port.spec.gpus:
        raise NotApplicable("the port serves no GPU")
    table = node.nvidia.partial_topology
    if not set(port.spec.gpus) <= set(table.gpus):
        _ = node.nvidia.topology  # Says why, where the GPU did not answer.
    if hca not in table.nics or not set(port.spec.gpus) <= set(table.gpus):
        raise unreadable("nvidia-smi's topology does not list the HCA and its GPU")
    gpu = max(port.spec.gpus, key=lambda index: topology.distance(table.relation(index, hca)))
    relation = table.relation(gpu, hca)
    record(Reading(f"distance to GPU {gpu}", relation, limit, source="expect.gpu_hca_distance"))
    if topology.distance(relation) > topology.distance(limit):
        if node.is_virtual:
            raise hidden_by_vm("the PCIe switches between GPU and HCA")
        message = f"the path to GPU {gpu} is {relation}, expected {limit} or nearer"
        raise Failure(message, cause="gpu-nic-affinity-wrong", at=port.subject)


def _position_group(port: Port) -> Hashable:
    """Servers of another model have their cards elsewhere."""
    return port.node.product, port.node.ports.index(port)


def _position_votes(node: Node) -> Iterator[tuple[Hashable, str]]:
    if not node.is_virtual and all(port.exists for port in node.ports):
        yield from ((_position_group(port), port.pci) for port in node.ports if port.pci)
