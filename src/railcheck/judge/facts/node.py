"""One node: its software, GPUs and ports."""

import re
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, Literal, TypeVar

from railcheck.inventory.model import Inventory, NodeSpec
from railcheck.judge.facts import keys
from railcheck.judge.facts.caching import Remembered, fact, if_known
from railcheck.judge.facts.discovery import Discovery
from railcheck.judge.facts.evidence import Evidence, unreadable
from railcheck.judge.facts.gpu import Gpu
from railcheck.judge.facts.kernel import KernelLog
from railcheck.judge.facts.network import Network
from railcheck.judge.facts.nvidia import Nvidia
from railcheck.judge.facts.pcie import path_of
from railcheck.judge.facts.port import Port
from railcheck.judge.facts.software import GPU_COMPONENTS, VERSION_READERS
from railcheck.judge.records import NodeRecord
from railcheck.remote.protocol import Output
from railcheck.tools import dmidecode, kernel_log, lspci, nvidia_smi, perftest, versions

T = TypeVar("T")

_HYPERVISORS = re.compile(r"QEMU|KVM|VMware|Xen|Virtual Machine|OpenStack|Cloud Hypervisor|Google Compute")
_PORT_STATE = re.compile(rf"{keys.RDMA_DEVICES}/([^/]+)/ports/(\d+)/state")
_NVIDIA_GPU = re.compile(r"pci:v000010DE.*bc03")
_FIRST_DMABUF_KERNEL = (5, 12)


class Node:
    def __init__(
        self, inventory: Inventory, spec: NodeSpec, record: NodeRecord, discovery: Discovery | None = None
    ) -> None:
        self.inventory = inventory
        self.spec = spec
        self.name = spec.name
        self.expect = spec.expect
        self.lost = record.lost
        self.evidence: Evidence = Evidence(spec.name, record)
        self.discovery = discovery or Discovery([self.evidence])
        self.network = Network(self.evidence)
        self.nvidia: Nvidia = Nvidia(self)
        self.ports = [Port(self, port) for port in spec.ports]
        self.rails = self.ports[: len(spec.rails)]
        self._remembered: dict[Hashable, Remembered[Any]] = {}

    def __repr__(self) -> str:
        return f"Node({self.name})"

    def port(self, label: str) -> Port:
        return {port.label: port for port in self.ports}[label]

    def output(self, key: str) -> Output:
        """A command that ran to its end, with any exit code."""
        return self.evidence.output(key)

    @property
    def hostname(self) -> str:
        return self.evidence.file(keys.HOSTNAME)

    @property
    def user(self) -> str:
        return self.evidence.parse(keys.USER, str.strip)

    @property
    def boot_id(self) -> str:
        return self.evidence.file(keys.BOOT_ID)

    @property
    def uptime_s(self) -> float:
        return self.evidence.parse_file(kernel_log.UPTIME_PATH, kernel_log.parse_uptime_s)

    @fact
    def kernel_log(self) -> KernelLog:
        return self.evidence.parse(keys.DMESG, KernelLog)

    @fact
    def server(self) -> dmidecode.Server | None:
        return if_known(lambda: self.evidence.parse(keys.DMIDECODE, dmidecode.parse, any_exit=True))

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
        if (flag := self.evidence.attempt(keys.HYPERVISOR_FLAG)) and flag.ok:
            return True
        answer = self.evidence.attempt(keys.VIRTUALISATION)
        if answer and (answer.ok or answer.stdout.strip() == "none"):
            return answer.ok
        maker = (self.evidence.optional_file(path) or "" for path in (keys.VENDOR, keys.PRODUCT))
        return bool(_HYPERVISORS.search(" ".join(maker)))

    def version(self, component: str) -> str:
        """Of `kernel`, `ofed`, `driver`, `cuda`, `nccl`, `perftest`, `mpi` or `vbios`."""
        return self._once(component, partial(VERSION_READERS[component], self))

    @fact
    def software(self) -> dict[str, str]:
        """The versions that could be read."""
        present = [name for name in VERSION_READERS if self.expect.gpus or name not in GPU_COMPONENTS]
        return {name: version for name in present if (version := if_known(partial(self.version, name)))}

    @fact
    def perftest_flags(self) -> frozenset[str]:
        return self.evidence.parse(keys.PERFTEST_HELP, perftest.parse_flags, any_exit=True)

    @fact
    def modules(self) -> frozenset[str]:
        """Loaded, or built into the kernel. Names have underscores for hyphens."""
        listed = self.evidence.links_in(keys.LOADED_MODULES)
        # A kernel with everything built in has no /proc/modules.
        text = self.evidence.optional_file(keys.MODULES) if listed else self.evidence.file(keys.MODULES)
        return frozenset((*(line.partition(" ")[0] for line in (text or "").splitlines()), *listed))

    @property
    def memlock_bytes(self) -> float:
        return self.evidence.parse_file(versions.LIMITS_PATH, versions.parse_memlock_bytes)

    @fact
    def gpus(self) -> list[Gpu]:
        """Not checked while one is missing, since the indices of the others may have shifted."""
        return [Gpu(self, status) for status in self.nvidia.report.gpus] if self.expect.gpus else []

    @fact
    def gpu_processes(self) -> list[str]:
        if not self.gpus:
            return []
        processes = self.evidence.parse(keys.GPU_PROCESSES, nvidia_smi.parse_processes)
        return list(dict.fromkeys(f"{process.name} (pid {process.pid})" for process in processes))

    @fact
    def gpudirect(self) -> Literal["peermem", "dmabuf"] | None:
        """How an HCA can reach GPU memory."""
        if not (self.expect.gpus and self.nvidia.driver):
            return None
        if any(map(self.evidence.optional_file, keys.PEERMEM)) or "nvidia_peermem" in self.modules:
            return "peermem"
        kernel = tuple(map(int, re.findall(r"\d+", self.version("kernel"))[:2]))
        is_open = "Open Kernel Module" in self.evidence.file(versions.DRIVER_PATH)
        return "dmabuf" if is_open and kernel >= _FIRST_DMABUF_KERNEL else None

    def lspci(self, pci: str) -> lspci.Device:
        devices = self._once(pci, lambda: self.evidence.parse(keys.lspci(pci), lspci.parse))
        if pci not in devices:
            raise unreadable(f"lspci does not list {pci}")
        return devices[pci]

    @fact
    def undeclared_active_ports(self) -> list[str]:
        """Those that NCCL would pick up, so no virtual function or NVSwitch management HCA."""
        declared = {(port.hca, port.number) for port in self.spec.ports}
        active = [
            (match[1], int(match[2]))
            for path, state in self.evidence.record.files.items()
            if state.endswith(": ACTIVE") and (match := _PORT_STATE.fullmatch(path))
        ]
        return [
            hca if number == 1 else f"{hca}:{number}"
            for hca, number in sorted(active)
            if (hca, number) not in declared and not self._is_auxiliary(hca)
        ]

    @fact
    def undeclared_gpus(self) -> int:
        """How many NVIDIA GPUs there are in a node for which the inventory declares none."""
        if self.expect.gpus:
            return 0
        files = self.evidence.record.files
        on_bus = sum(
            bool(_NVIDIA_GPU.match(text)) for path, text in files.items() if path.endswith("/modalias")
        )
        report = if_known(lambda: self.evidence.parse(keys.NVIDIA_SMI, nvidia_smi.parse))
        return max(on_bus, len(report.gpus) if report else 0)

    def pcie_path_of(self, hca: str) -> list[str]:
        """From the root port down to an RDMA device, declared or not."""
        return path_of(self.evidence.link(f"{keys.RDMA_DEVICES}/{hca}/device") or "")

    def is_nvswitch_bridge(self, hca: str) -> bool:
        """Whether an RDMA device manages the NVSwitches. Only some of that card's functions say so."""
        slots = {pci.rpartition(".")[0] for pci in self.pcie_path_of(hca)[-1:]}
        functions = (f"{slot}.{number}" for slot in slots for number in range(8))
        return any("SW_MNG" in self.evidence.transcript(keys.lspci(pci)) for pci in functions)

    def _is_auxiliary(self, hca: str) -> bool:
        is_virtual_function = self.evidence.link(f"{keys.RDMA_DEVICES}/{hca}/device/physfn")
        return bool(is_virtual_function) or self.is_nvswitch_bridge(hca)

    def _once(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._remembered:
            self._remembered[key] = Remembered(compute)
        value: T = self._remembered[key].recall()
        return value
