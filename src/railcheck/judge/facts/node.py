"""One node with its GPUs and ports, and each port as a part of it. The two refer to each other."""

import re
from collections import defaultdict
from functools import cached_property, partial
from ipaddress import IPv4Network
from operator import attrgetter
from typing import Literal, NamedTuple, TypeVar

from railcheck.inventory.model import Inventory, NodeSpec, port_label
from railcheck.judge.applicability import skip_reason
from railcheck.judge.checking import Failure, NotApplicable, NotChecked, fault_found_by
from railcheck.judge.facts import data_direct, keys, reads, signal
from railcheck.judge.facts.caching import fact, faults_among, if_known
from railcheck.judge.facts.discovery import Discovery
from railcheck.judge.facts.evidence import hidden_by_vm, unreadable
from railcheck.judge.facts.gpu import Gpu
from railcheck.judge.facts.gpu_errors import RecentXids
from railcheck.judge.facts.hardware import Hardware
from railcheck.judge.facts.host import Host
from railcheck.judge.facts.nvidia import Nvidia
from railcheck.judge.facts.pcie import Hop, PciDevice
from railcheck.judge.facts.pcie_errors import (
    ErrorCounter,
    aer_counters,
    card_counters,
    excess_errors,
    replay_counter,
)
from railcheck.judge.facts.port import HostPort
from railcheck.judge.facts.read import Read
from railcheck.judge.facts.software import COMPONENTS, GPU_COMPONENTS, read_version
from railcheck.judge.records import NodeRecord
from railcheck.remote.protocol import Command
from railcheck.tools import topology, versions

T = TypeVar("T")

_PORT_STATE = re.compile(rf"{keys.RDMA_DEVICES}/([^/]+)/ports/(\d+)/state")
_NVIDIA_GPU = re.compile(r"pci:v000010DE.*bc03")
_FIRST_DMABUF_KERNEL = (5, 12)


class Distance(NamedTuple):
    gpu: int
    path: str
    """As `nvidia-smi topo -m` names it: `PIX`, `PXB`, `PHB`, `NODE` or `SYS`."""

    def exceeds(self, path: str) -> bool:
        return topology.distance(self.path) > topology.distance(path)


class Port(HostPort):
    node: "Node"

    def __repr__(self) -> str:
        return f"Port({self.subject})"

    def read(self, read: Read[T]) -> T:
        """What a command that is run for each port says of this one."""
        if read.per != "port":
            raise TypeError("the Read is per node, so use port.node.read")
        return _read(self.node, read, self.command_for(read))

    def command_for(self, read: Read[T]) -> Command:
        _require_traits(read, self.node, self)
        return read.command(
            {
                "netdev": lambda: self.netdev.name,
                "pci": lambda: self.pcie.address,
                "card": lambda: self.card,
                "hca": lambda: self.spec.hca,
                "port": lambda: str(self.spec.number),
            }
        )

    @property
    def gpu(self) -> Gpu | None:
        """The first that the rail declares."""
        return self.node.gpus[self.spec.gpus[0]] if self.spec.gpus and self.node.expect.gpus else None

    @property
    def gpu_distance(self) -> Distance:
        """To the farthest of the GPUs that the rail declares."""
        hca, gpus = self.spec.hca, self.spec.gpus
        if self.is_software:
            raise NotApplicable("Soft-RoCE has no PCI device")
        if not gpus:
            raise NotApplicable("the port serves no GPU")
        table = self.node.nvidia.partial_topology
        if not set(gpus) <= set(table.gpus):
            _ = self.node.nvidia.topology  # Says why, where the GPU did not answer.
        if hca not in table.nics or not set(gpus) <= set(table.gpus):
            raise unreadable("nvidia-smi's topology does not list the HCA and its GPU")
        gpu = max(gpus, key=lambda index: topology.distance(table.relation(index, hca)))
        return Distance(gpu, table.relation(gpu, hca))

    @property
    def signal_fault(self) -> Failure | None:
        """The most telling fault of its cables: in their state, their modules, their light or their BER."""
        return fault_found_by(signal.expect_sound_links, self)

    def excess_pcie_errors(self, limit: int | None) -> str:
        """Any uncorrectable one, and corrected ones above the limit, since boot. Empty if there are none."""

        def of_function(device: PciDevice) -> str:
            own = card_counters(device) if self.is_mellanox else []
            key = keys.mlxlink_pcie(device.card) if own else reads.lspci(device.path[0]).key
            is_older = self._evidence.attempt(key) is None
            return excess_errors(self.node, device, aer_counters(device), own, limit, is_older=is_older)

        return next(iter(faults_among(self.functions, of_function).values()), "")


class Node(Host):
    def __init__(
        self, inventory: Inventory, spec: NodeSpec, record: NodeRecord, discovery: Discovery | None = None
    ) -> None:
        super().__init__(inventory, spec, record, discovery)
        self.hardware = Hardware(self)
        self.nvidia = Nvidia(self)
        self.ports = [Port(self, port) for port in spec.ports]
        self.rails = self.ports[: len(spec.rails)]

    def __repr__(self) -> str:
        return f"Node({self.name})"

    def port(self, label: str) -> Port:
        return {port.label: port for port in self.ports}[label]

    def read(self, read: Read[T]) -> T:
        """What a command that is run on each node says of this one."""
        if read.per != "node":
            raise TypeError("the Read is per port, so use port.read")
        return _read(self, read, self.command_for(read))

    def command_for(self, read: Read[T]) -> Command:
        _require_traits(read, self, None)
        return read.command()

    @property
    def gpus(self) -> list[Gpu]:
        """Not checked while one is missing, since the indices of the others may have shifted."""
        return self.nvidia.gpus

    @property
    def gpu_processes(self) -> list[str]:
        return self.nvidia.processes

    @property
    def recent_xids(self) -> RecentXids:
        return RecentXids.of(self, self.nvidia)

    def version(self, component: str) -> str:
        """Of `kernel`, `ofed`, `driver`, `cuda`, `nccl`, `perftest`, `mpi` or `vbios`."""
        return self._once(component, partial(read_version, component, self, self.nvidia))

    @property
    def components(self) -> list[str]:
        """The software that it should have, by the names that `version` takes."""
        return [name for name in COMPONENTS if self.expect.gpus or name not in GPU_COMPONENTS]

    @fact
    def software(self) -> dict[str, str]:
        """The versions that could be read."""
        found = {name: if_known(partial(self.version, name)) for name in self.components}
        return {name: version for name, version in (found | {"image": self.image_digest}).items() if version}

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
            port_label(hca, number)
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
        report = if_known(lambda: self.evidence.read(reads.NVIDIA_SMI))
        return max(on_bus, len(report.gpus) if report else 0)

    @property
    def shared_subnets(self) -> dict[IPv4Network, list[Port]]:
        """The IPv4 subnets that several rails are in."""
        by_subnet = defaultdict(list)
        for port in self.rails:
            if address := port.ipv4_address:
                by_subnet[address.network].append(port)
        return {subnet: ports for subnet, ports in by_subnet.items() if len(ports) > 1}

    @property
    def degraded_gpu_links(self) -> dict[Gpu, Hop]:
        return faults_among(self.nvidia.answering, self.degraded_link_above)

    def degraded_link_above(self, gpu: Gpu) -> Hop | None:
        """Its own link counts only if it is narrow. One that an HCA shares is left to that HCA."""

        def degraded(ends: tuple[str, str]) -> Hop | None:
            hop = gpu.pcie.hop(*ends)
            if not (hop.is_narrow if hop.lower == gpu.pci else hop.is_degraded):
                return None
            if port := self._port_below.get(hop.lower):
                raise NotChecked(str(hop), cause="pcie-downtrain", at=port.subject)
            return hop

        hops = faults_among(reversed(gpu.pcie.links), degraded).values()
        return min(hops, key=lambda hop: hop.lower == gpu.pci, default=None)

    def excess_gpu_pcie_errors(self, limit: int | None) -> dict[Gpu, str]:
        """Any uncorrectable one, and corrected ones above the limit, since boot."""

        def of_gpu(gpu: Gpu) -> str:
            of_kernel, own = self.aer_counters_of(gpu), [replay_counter(gpu)]
            is_older = self.evidence.attempt(reads.lspci(gpu.pcie.path[0]).key) is None
            return excess_errors(self, gpu.pcie, of_kernel, own, limit, is_older=is_older)

        return faults_among(self.nvidia.answering, of_gpu)

    def aer_counters_of(self, gpu: Gpu) -> list[ErrorCounter]:
        """A bridge that an HCA shares is judged with that HCA."""
        return [counter for counter in aer_counters(gpu.pcie) if counter.pci not in self._port_below]

    @property
    def redirecting_bridges(self) -> list[str]:
        """Of those between a GPU and a rail's HCA under one switch. Other traffic crosses the CPU anyway."""
        if self.is_virtual:
            raise hidden_by_vm("the real ACS and ATS settings")
        gpus, hcas = [gpu.pcie for gpu in self.gpus], [port.pcie for port in self.rails if port.pci]
        bridges = sorted({pci for hca in hcas for gpu in gpus for pci in hca.bridges_to(gpu)})
        if not bridges:
            for port in self.rails:
                port.require_present()
            raise NotApplicable("no GPU shares a PCIe switch with a rail's HCA")
        redirecting = [pci for pci in bridges if if_known(partial(self._redirects, pci))]
        # Read again, to cite them or to say why one could not be read.
        return [pci for pci in redirecting or bridges if self._redirects(pci)]

    def redirecting_bridges_of(self, port: Port) -> list[str]:
        own = {pci for gpu in self.gpus for pci in port.pcie.bridges_to(gpu.pcie)} if port.pci else set()
        return [pci for pci in self.redirecting_bridges if pci in own]

    @property
    def is_grace(self) -> bool:
        """Its GPUs reach the CPU over NVLink-C2C."""
        return any(gpu.status.has_c2c for gpu in if_known(lambda: self.nvidia.answering) or ())

    @property
    def data_direct_faults(self) -> list[str] | None:
        """The ACS bits that Data Direct lacks. None where no GPU has Data Direct."""
        gpus = [gpu for gpu in self.gpus if if_known(partial(getattr, gpu, "dma_function"))]
        return [text for gpu in gpus for text in data_direct.wrong_bits(gpu)] if gpus else None

    @property
    def translated_devices(self) -> list[str]:
        if self.is_virtual:
            raise hidden_by_vm("the host's IOMMU mode")
        devices = [gpu.pcie for gpu in self.gpus] + [port.pcie for port in self.rails if port.pci]
        return [device.address for device in devices if device.iommu_translates]

    def _redirects(self, bridge: str) -> bool:
        if (redirects := self.lspci(bridge).acs_redirects) is None:
            raise unreadable("lspci does not show the bridges' ACS settings")
        return redirects

    @cached_property
    def _port_below(self) -> dict[str, Port]:
        """For each PCI address on the path to an HCA, the first such port."""
        paths = {port: if_known(partial(attrgetter("pcie_path"), port)) for port in reversed(self.ports)}
        return {pci: port for port, path in paths.items() for pci in path or ()}

    def _is_auxiliary(self, hca: str) -> bool:
        is_virtual_function = self.evidence.link(f"{keys.RDMA_DEVICES}/{hca}/device/physfn")
        return bool(is_virtual_function) or self.is_nvswitch_bridge(hca)


def _require_traits(read: Read[T], node: Node, port: Port | None) -> None:
    if reason := skip_reason(read.only, node.inventory, node.spec, port.spec if port else None):
        raise NotApplicable(reason)


def _read(node: Node, read: Read[T], command: Command) -> T:
    key = read.key_of(command)
    if node.evidence.attempt(key) is None:
        raise NotChecked(f"{command.argv[0]} was not run on the node; name its Read in @pytest.mark.reads")
    return node.evidence.parse(key, read.parse_or_refuse, any_exit=read.any_exit)
