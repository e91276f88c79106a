"""A node without its ports and GPUs: its operating system, its chassis and its buses."""

import math
import re
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from railcheck.inventory.model import Inventory, NodeSpec, PortSpec
from railcheck.judge.checking import NotApplicable, note
from railcheck.judge.facts import image, keys, reads
from railcheck.judge.facts.caching import Remembered, fact, if_known
from railcheck.judge.facts.discovery import Discovery
from railcheck.judge.facts.evidence import Evidence, not_installed, unreadable
from railcheck.judge.facts.kernel import KernelLog
from railcheck.judge.facts.network import Network
from railcheck.judge.facts.read import Read
from railcheck.judge.records import NodeRecord
from railcheck.remote.protocol import Output
from railcheck.tools import containers, dmidecode, kernel_log, lspci, memlock

T = TypeVar("T")

_HYPERVISORS = re.compile(r"QEMU|KVM|VMware|Xen|Virtual Machine|OpenStack|Cloud Hypervisor|Google Compute")


def rdma_modules(spec: PortSpec) -> list[str]:
    """The kernel modules without which the device does not appear."""
    return ["ib_core", "mlx5_ib"] if spec.hca.startswith("mlx5") else ["ib_core"]


def required_modules(node: NodeSpec) -> list[str]:
    for_rdma = (name for port in node.ports for name in (*rdma_modules(port), "ib_uverbs"))
    return list(dict.fromkeys((*for_rdma, *node.expect.modules)))


def path_of(real_path: str) -> list[str]:
    """The addresses below the last host bridge in a device's resolved sysfs path."""
    _, host_bridge, below = real_path.rpartition("/pci")
    return [name for name in below.split("/")[1:] if name.count(":") == 2] if host_bridge else []


class Host:
    def __init__(
        self, inventory: Inventory, spec: NodeSpec, record: NodeRecord, discovery: Discovery | None = None
    ) -> None:
        self.inventory = inventory
        self.spec = spec
        self.name = spec.name
        self.expect = spec.expect
        self.platform = spec.own_platform or inventory.platform
        self.fabric = self.platform.fabric
        self.limits = self.platform.limits
        self.lost = record.lost
        self.evidence: Evidence = Evidence(spec.name, record)
        self.discovery = discovery or Discovery([self.evidence])
        self.network = Network(self.evidence)
        self._remembered: dict[Hashable, Remembered[Any]] = {}

    def output(self, key: str) -> Output:
        """A command that ran to its end, with any exit code."""
        return self.evidence.output(key)

    @property
    def hostname(self) -> str:
        return self.evidence.file(keys.HOSTNAME)

    @property
    def user(self) -> str:
        return self.evidence.read(reads.USER)

    @property
    def boot_id(self) -> str:
        return self.evidence.file(keys.BOOT_ID)

    @property
    def uptime_s(self) -> float:
        return self.evidence.parse_file(kernel_log.UPTIME_PATH, kernel_log.parse_uptime_s)

    @fact
    def kernel_log(self) -> KernelLog:
        return self.evidence.read(reads.DMESG)

    @fact
    def server(self) -> dmidecode.Server | None:
        return if_known(lambda: self.evidence.read(reads.DMIDECODE))

    @property
    def chassis_serial(self) -> str | None:
        # Vendors ask for the system's serial number, which is the one on the label.
        return (server.serial or server.chassis_serial) if (server := self.server) else None

    @property
    def product(self) -> str | None:
        named = if_known(lambda: self.evidence.file(keys.PRODUCT).strip())
        return named or (server.product if (server := self.server) else None)

    @fact
    def is_virtual(self) -> bool:
        if (flag := self.evidence.attempt(reads.HYPERVISOR_FLAG.key)) and flag.ok:
            return True
        answer = self.evidence.attempt(reads.VIRTUALISATION.key)
        if answer and (answer.ok or answer.stdout.strip() == "none"):
            return answer.ok
        maker = (self.evidence.optional_file(path) or "" for path in (keys.VENDOR, keys.PRODUCT))
        return bool(_HYPERVISORS.search(" ".join(maker)))

    @fact
    def perftest_flags(self) -> frozenset[str]:
        return self.read_in_image(reads.PERFTEST_HELP)

    def require_container(self) -> None:
        """Not checked if the inventory names a container, and it does not start here."""
        image.require_container(self.inventory.document.container, self.evidence)

    def read_in_image(self, read: Read[T]) -> T:
        """Or on the host, where there is no image."""
        self.require_container()
        output = self.evidence.attempt(read.key)
        if self.inventory.document.image and output and output.problem == "missing":
            raise not_installed(read.argv[0], in_image=True)
        return self.evidence.read(read)

    @property
    def image_digest(self) -> str | None:
        return image.image_digest(self.inventory.document, self.evidence)

    @fact
    def modules(self) -> frozenset[str]:
        """Loaded, or built into the kernel. Names have underscores for hyphens."""
        listed = self.evidence.links_in(keys.LOADED_MODULES)
        # A kernel with everything built in has no /proc/modules.
        text = self.evidence.optional_file(keys.MODULES) if listed else self.evidence.file(keys.MODULES)
        return frozenset((*(line.partition(" ")[0] for line in (text or "").splitlines()), *listed))

    @property
    def required_modules(self) -> list[str]:
        """Those that its HCAs need, and those under `expect.modules`."""
        return required_modules(self.spec)

    @property
    def memlock_bytes(self) -> float:
        return self.evidence.parse_file(memlock.LIMITS_PATH, memlock.parse_limit_bytes)

    @property
    def memlock_of_ranks(self) -> tuple[float, str]:
        """The limit on locked memory that a job's ranks get, in bytes, and whose limit it is."""
        launcher, evidence = self.inventory.document.nccl.launcher, self.evidence
        if not self.inventory.document.nccl.ranks_run_on_hosts:
            raise NotApplicable("the ranks run in pods with IPC_LOCK, which no limit binds")
        container = self.inventory.document.container
        if self.inventory.document.node_pods or (container and container.runtime in containers.ENGINES):
            raise NotApplicable("the ranks run in containers whose limit railcheck lifts")
        if launcher == "slurm":
            if_read = if_known(lambda: evidence.read(reads.SLURMD_MEMLOCK))
            if if_read is not None:
                return if_read, "slurmd, and so for its tasks"
            note("slurmd's limit, which its tasks get, was not read, so the login's was judged")
        limit = self.memlock_bytes
        if not math.isinf(limit) and self._is_exempt_from_memlock():
            note("the login has CAP_IPC_LOCK, so its limit does not bind; other users' limits were not read")
            return math.inf, "the login"
        return limit, "the login"

    def lspci(self, pci: str) -> lspci.Device:
        devices = self._once(pci, lambda: self.evidence.read(reads.lspci(pci)))
        if pci not in devices:
            raise unreadable(f"lspci does not list {pci}")
        return devices[pci]

    def pcie_path_of(self, hca: str) -> list[str]:
        """From the root port down to an RDMA device, declared or not."""
        return path_of(self.evidence.link(f"{keys.RDMA_DEVICES}/{hca}/device") or "")

    def is_nvswitch_bridge(self, hca: str) -> bool:
        """Whether an RDMA device manages the NVSwitches. Only some of that card's functions say so."""
        slots = {pci.rpartition(".")[0] for pci in self.pcie_path_of(hca)[-1:]}
        functions = (f"{slot}.{number}" for slot in slots for number in range(8))
        return any("SW_MNG" in self.evidence.transcript(reads.lspci(pci).key) for pci in functions)

    def _is_exempt_from_memlock(self) -> bool:
        if self.evidence.optional_file(memlock.STATUS_PATH) is None:  # An older run did not gather it.
            return if_known(lambda: self.user) == "root"
        return self.evidence.parse_file(memlock.STATUS_PATH, memlock.parse_is_exempt)

    def _once(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._remembered:
            self._remembered[key] = Remembered(compute)
        value: T = self._remembered[key].recall()
        return value
