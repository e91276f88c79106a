"""The physical ports behind an RDMA port: its own, and those of the other members of its bond."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from railcheck.judge.checking import Failure, NotChecked
from railcheck.judge.facts.evidence import Evidence, reading_fields
from railcheck.judge.facts.pcie import PciDevice
from railcheck.tools import mlxlink


def read_link(evidence: Evidence, key: str) -> mlxlink.Link:
    # It exits 1 for a port without a module, and still reports the link.
    return evidence.remembered(key, mlxlink.parse)


@dataclass(frozen=True)
class Connector:
    key: str
    """Of mlxlink's output."""
    member: str = ""
    """The interface, on a bond."""
    function: PciDevice | None = None
    """The PCI function, where it is not the RDMA device's own."""

    def link(self, evidence: Evidence) -> mlxlink.Link:
        return read_link(evidence, self.key)

    @contextmanager
    def judged(self) -> Iterator[None]:
        """Whatever is found says which cable of a bond it is about."""
        __tracebackhide__ = True
        try:
            with reading_fields():
                yield
        except (Failure, NotChecked) as error:
            if self.member:
                error.args = (f"bond member {self.member}: {error}",)
            raise
