"""One GPU of a node."""

import re
from typing import TYPE_CHECKING

from railcheck.judge.facts import keys
from railcheck.judge.facts.caching import fact, if_known
from railcheck.judge.facts.evidence import unreadable
from railcheck.judge.facts.pcie import PciDevice, path_of
from railcheck.judge.subject import Subject
from railcheck.tools import nvidia_smi

if TYPE_CHECKING:
    from railcheck.judge.facts.node import Node


class Gpu:
    def __init__(self, node: "Node", status: nvidia_smi.Gpu) -> None:
        self.node = node
        self.status = status
        """Everything that `nvidia-smi -q` says of it."""
        self.index = status.index
        self.pci = status.pci
        self.name = status.name
        self.serial = status.serial
        self.vbios = status.vbios
        self.part_number = status.part_number
        self.subject = Subject(node.name, gpu=status.index)

    @fact
    def pcie(self) -> PciDevice:
        path = path_of(self.node.evidence.link(f"{keys.PCI_DEVICES}/{self.pci}") or "")
        if not path:
            raise unreadable(f"sysfs has no PCI device {self.pci}")
        return PciDevice(self.node, path)

    @property
    def slot(self) -> str | None:
        return if_known(lambda: self.pcie.slot)

    def raw_evidence(self) -> list[tuple[str, str]]:
        """Titles and texts about this GPU alone."""
        _, *blocks = re.split(r"\n(?=GPU [0-9A-Fa-f]{4,8}:)", self.node.evidence.transcript(keys.NVIDIA_SMI))
        # The names of the site's processes are none of a vendor's business.
        report = blocks[self.index].partition("\n    Processes")[0]
        pieces = [("nvidia-smi", report), *(if_known(lambda: self.pcie.raw_evidence()) or ())]
        return [(title, text) for title, text in pieces if text]
