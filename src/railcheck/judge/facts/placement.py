"""Under which name each HCA's place on the PCI bus goes, on the nodes of one model."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property

from railcheck.judge.checking import Failure, NotChecked
from railcheck.judge.facts.node import Node, Port
from railcheck.judge.facts.uniformity import Tally, tallies


class Placement:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes

    def addresses_like(self, port: Port) -> Tally:
        """The PCI addresses that the same port has on like nodes."""
        return self._addresses[_model(port.node), port.node.ports.index(port)]

    def misnaming(self, port: Port) -> Failure | None:
        """If the port's name has gone to another of the node's declared cards."""
        try:
            port.require_own_netdev()
        except NotChecked as refusal:
            if refusal.cause != "hca-names-differ":
                raise
            return Failure(str(refusal), cause=refusal.cause, at=refusal.at)
        pci = port.pcie.address
        for other in port.node.ports:
            counts = self.addresses_like(other).counts
            if 2 * counts[pci] > counts.total() and other.pci != pci:
                message = f"{port.label} is at {pci}, which is {other.label} on the other nodes"
                return Failure(message, cause="hca-names-differ", at=port.subject)
        return None

    @cached_property
    def _addresses(self) -> dict[Hashable, Tally]:
        return tallies(self._nodes, _votes)


def _votes(node: Node) -> Iterator[tuple[Hashable, str]]:
    """Servers of another model have their cards elsewhere."""
    if not node.is_virtual and all(port.exists for port in node.ports):
        yield from (((_model(node), place), port.pci) for place, port in enumerate(node.ports) if port.pci)


def _model(node: Node) -> Hashable:
    return node.product, node.platform.profile, bool(node.expect.gpus), len(node.ports)
