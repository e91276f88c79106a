"""One GPU."""

from dataclasses import dataclass, field

from railcheck.simulator import chance
from railcheck.simulator.model.impairment import Impairment
from railcheck.simulator.model.pcie import PciDevice
from railcheck.simulator.model.products import GpuKind


@dataclass(eq=False)
class Gpu:
    label: str
    """`gpuN`, by its index in a healthy node."""
    identity: str
    """The serial number and the UUID follow from it."""
    kind: GpuKind
    name: str
    pci: PciDevice
    vbios: str
    nvlinks: int
    power_limit_w: float
    dma_function: PciDevice | None = None
    """Through which its ConnectX-8 reaches it by Data Direct."""
    nvlinks_down: int = 0
    on_bus: bool = True
    uncorrectable_errors: int = 0
    replays: int = 0
    """PCIe packets sent again before the run, beyond the few dozen of a healthy GPU."""
    replays_under_load: int = 0
    """More of them, each time that the GPU works."""
    remap_pending: bool = False
    remap_failed: bool = False
    repair: str | None = None
    """`channel` awaits a reset; `impossible` does not."""
    recovery_action: str = "None"
    error: str | None = None
    """What a hung GPU's queries give."""
    inforom_corrupt: bool = False
    mig: bool = False
    ecc: bool = True
    persistent: bool = True
    compute_mode: str = "Default"
    hidden: bool = False
    """From the login, as by a cgroup."""
    throttles_under_load: bool = False
    throttles_when_idle: bool = False
    xid_under_load: int | None = None
    fabric_status: str = "Success"
    fabric_healthy: bool = True
    fails_diagnostic: bool = False
    known_to_dcgm: bool = True
    copy_impairments: list[Impairment] = field(default_factory=list)
    hbm_impairments: list[Impairment] = field(default_factory=list)
    compute_impairments: list[Impairment] = field(default_factory=list)
    slow_after_s: float = 0
    """How long a burn runs before they strike."""
    corruptions: list[Impairment] = field(default_factory=list)
    """Each spoils one product of a burn."""
    always_miscalculates: bool = False
    memory_fault: str | None = None
    """Under the patterns: data that is `wrong`, or errors that are `corrected`."""
    corrected_errors: int = 0
    clocks_locked: bool = False
    hangs_under_load: bool = False
    temperature_c: int | None = None
    """At rest, where it is not the usual one."""
    processes: dict[int, str] = field(default_factory=dict)
    """Other people's, by PID."""
    work: list[tuple[float, float]] = field(default_factory=list)
    """When this run's benchmarks used it."""

    @property
    def serial(self) -> str:
        return f"1652{chance.bits('gpu ' + self.identity, 40) % 10**9:09d}"

    @property
    def uuid(self) -> str:
        return f"GPU-{chance.uuid(self.identity)}"

    @property
    def bus_id(self) -> str:
        """As NVIDIA's tools print it."""
        return f"0000{self.pci.bdf.upper()}"

    @property
    def power_share(self) -> float:
        return self.power_limit_w / self.kind.watts

    @property
    def idle_temperature_c(self) -> int:
        return self.temperature_c or 27 + chance.bits(f"temperature {self.identity}", 4)

    def working(self, time: float) -> bool:
        return bool(self.processes) or any(start <= time < end for start, end in self.work)

    def replays_at(self, time: float) -> int:
        usual = 40 + chance.bits(f"replays {self.identity}", 6)
        return usual + self.replays + self.replays_under_load * sum(start <= time for start, _ in self.work)

    def throttled(self, time: float) -> bool:
        return self.throttles_when_idle or (self.throttles_under_load and self.working(time))
