"""The processors, memory, disks, BIOS and clock of one machine."""

from dataclasses import dataclass

from railcheck.inventory.schema import Expect
from railcheck.simulator.model.versions import version_like

_CPU = "Intel(R) Xeon(R) Platinum 8480+"


@dataclass
class Server:
    cpu_model: str
    cpus: int
    dimm_slots: int
    dimm_gib: float
    nvmes: int
    bios: str
    failed_dimms: int = 0
    clock_offset_s: float | None = 0.000012
    """None without a time source."""
    error_under_load: str | None = None
    """What the kernel logs each time that a GPU works."""

    @classmethod
    def meeting(cls, expect: Expect) -> "Server":
        dimms, nvmes = expect.dimms or 32, 8 if expect.nvmes is None else expect.nvmes
        cpu, bios = version_like(expect.cpu_model, _CPU), version_like(expect.bios, "2.1.4")
        return cls(cpu, expect.cpus or 224, dimms, (expect.memory_gib or 2048) / dimms, nvmes, bios)

    @property
    def dimms(self) -> int:
        return self.dimm_slots - self.failed_dimms
