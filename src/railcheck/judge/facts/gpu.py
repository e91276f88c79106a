"""One GPU of a node."""

import re
from collections.abc import Mapping

from railcheck.judge.checking import Failure, NotChecked
from railcheck.judge.facts import keys, reads
from railcheck.judge.facts.caching import fact, if_known
from railcheck.judge.facts.evidence import unreadable
from railcheck.judge.facts.host import Host, path_of
from railcheck.judge.facts.pcie import PciDevice
from railcheck.judge.subject import Subject
from railcheck.tools import nvidia_smi
from railcheck.tools.sysfs import pci_address

_DMA_FUNCTION = "pci:v000015B3d00002100"


def is_model(name: str, model: str) -> bool:
    """By whole words, since `H200` is in `GH200`."""
    words = set(re.split(r"[\s-]+", name.casefold()))
    return words.issuperset(re.split(r"[\s-]+", model.casefold().strip()))


def is_capped(limit_w: float, due_w: float) -> bool:
    return round(limit_w) < round(due_w)


class Gpu:
    def __init__(self, node: Host, status: nvidia_smi.Gpu) -> None:
        self.node = node
        self.status = status
        """Everything that `nvidia-smi -q` says of it."""
        self.health = status.health
        self.index = status.index
        self.pci = status.pci
        self.name = status.name
        self.serial = status.serial
        self.vbios = status.vbios
        self.part_number = status.part_number
        self.subject = Subject(node.name, gpu=status.index)

    def is_model(self, model: str) -> bool:
        return is_model(self.name, model)

    def is_capped_below(self, watts: float | None) -> bool:
        return bool(watts and self.status.power_limit_w and is_capped(self.status.power_limit_w, watts))

    @property
    def obstacle(self) -> NotChecked | None:
        """A state that keeps the GPU from answering as usual, with the cause that its own check gives."""
        if fault := self.health.fault("reset"):
            return self._refusal(fault, "hbm-row-remap" if self.health.fault("rows") else "gpu-needs-reset")
        if error := self.health.error:
            return self._refusal(f"nvidia-smi prints {error!r} in place of its values", "gpu-needs-reset")
        if fault := self.health.fault("mig"):
            return self._refusal(fault, "mig-enabled")
        return None

    @property
    def refusal_of_work(self) -> NotChecked | None:
        """Why nothing can run on the GPU."""
        fault = self.health.fault("compute")
        return self.obstacle or (self._refusal(fault, "compute-mode") if fault else None)

    def unanswered(self, what: str) -> NotChecked:
        """Why a check lacks something of this GPU's."""
        if obstacle := self.obstacle:
            return obstacle
        refusal = unreadable(f"GPU {self.index}: {what}")
        refusal.at = self.subject
        return refusal

    def _refusal(self, complaint: str, cause: str) -> NotChecked:
        return NotChecked(f"GPU {self.index}: {complaint}", cause=cause, at=self.subject)

    @fact
    def pcie(self) -> PciDevice:
        path = path_of(self.node.evidence.link(f"{keys.PCI_DEVICES}/{self.pci}") or "")
        if not path:
            raise unreadable(f"sysfs has no PCI device {self.pci}")
        return PciDevice(self.node, path)

    @property
    def neighbours(self) -> list[list[str]]:
        """The paths of the other devices under its root port."""
        own, evidence = self.pcie.path, self.node.evidence
        links = evidence.record.links.items()
        paths = (path_of(real) for link, real in links if link.rpartition("/")[0] == keys.PCI_DEVICES)
        return [path for path in paths if path[:1] == own[:1] and path[-1] not in own]

    @fact
    def dma_function(self) -> PciDevice | None:
        """Of a ConnectX-8 that reaches it by Data Direct, where the card itself hangs on the Grace CPU."""
        for path in self.neighbours if self.status.has_c2c else ():
            alias = self.node.evidence.optional_file(f"{keys.PCI_DEVICES}/{path[-1]}/modalias") or ""
            if alias.startswith(_DMA_FUNCTION):
                return PciDevice(self.node, path)
        return None

    @property
    def slot(self) -> str | None:
        return if_known(lambda: self.pcie.slot)

    def raw_evidence(self) -> list[tuple[str, str]]:
        """Titles and texts about this GPU alone."""
        _, *blocks = re.split(
            r"\n(?=GPU [0-9A-Fa-f]{4,8}:)", self.node.evidence.transcript(reads.NVIDIA_SMI.key)
        )
        # The names of the site's processes are none of a vendor's business.
        own = (block for block in blocks if pci_address(block.split()[1]) == self.pci)
        report = next(own, "").partition("\n    Processes")[0]
        pieces = [("nvidia-smi", report), *(if_known(lambda: self.pcie.raw_evidence()) or ())]
        return [(title, text) for title, text in pieces if text]


def expect_no_gpu(complaints: Mapping[Gpu, str], *, cause: str, suspected: bool = False) -> None:
    """Fail with every GPU's complaint. Several GPUs at once point at the node."""
    __tracebackhide__ = True
    if not complaints:
        return
    indices: dict[str, list[str]] = {}
    for gpu, complaint in complaints.items():
        indices.setdefault(complaint, []).append(str(gpu.index))
    message = "; ".join(f"GPU {', '.join(which)}: {complaint}" for complaint, which in indices.items())
    at = next(iter(complaints)).subject if len(complaints) == 1 else None
    raise Failure(message, cause=cause, at=at, suspected=suspected)
