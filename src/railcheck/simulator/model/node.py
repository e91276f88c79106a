"""One machine, with its cards, RDMA devices and ports, each of which leads back to it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from ipaddress import IPv4Interface
from math import inf
from typing import Literal

from railcheck.inventory.schema import Expect, LinkLayer
from railcheck.simulator import chance
from railcheck.simulator.model.gpu import Gpu
from railcheck.simulator.model.impairment import Impairment
from railcheck.simulator.model.network import Address, Cable, Gid, Netdev, gid_table
from railcheck.simulator.model.pcie import PciDevice, PciTree
from railcheck.simulator.model.products import CardKind
from railcheck.simulator.model.server import Server
from railcheck.simulator.model.settings import Settings, routes_at_boot
from railcheck.simulator.model.versions import Versions

MFT_TOOLS = frozenset({"mlxconfig", "mlxlink"})
MSTFLINT_TOOLS = frozenset({"mstconfig", "mstlink"})
LLDPD_TOOLS = frozenset({"lldpctl"})
LLDPAD_TOOLS = frozenset({"lldptool"})

_MTU_HEADROOM_BYTES = 96
_XID_TEXTS = {
    13: "Graphics Exception: ESR 0x505648=0x1000e",
    31: "Ch 00000008, intr 00000000. MMU Fault: ENGINE GRAPHICS",
    48: "An uncorrectable double bit error (DBE) has been detected on GPU in the framebuffer",
    74: "NVLink: fatal error detected on link 3",
    79: "GPU has fallen off the bus.",
}


@dataclass(eq=False)
class Card:
    identity: str
    """The serial number follows from it."""
    kind: CardKind
    slot: int
    board_id: str
    firmware: str
    functions: list[PciDevice]
    ports: list[Port] = field(default_factory=list)
    manages_nvswitch: bool = False

    @property
    def serial(self) -> str:
        return f"MT2412X{chance.bits('card ' + self.identity, 24):06X}"


@dataclass(eq=False)
class Hca:
    """One RDMA device."""

    name: str
    node: Node = field(repr=False)
    card: Card = field(repr=False)
    pci: PciDevice
    ports: list[Port] = field(default_factory=list)
    present: bool = True

    @property
    def guid(self) -> int:
        return self.ports[0].guid


@dataclass(eq=False)
class Port:
    identity: str
    """`node/label` as in the inventory. It stays when a fault renames the device."""
    hca: Hca = field(repr=False)
    number: int
    link_layer: LinkLayer
    next_link_layer: LinkLayer
    rate_gbps: float
    """Of a bond, the sum of its members."""
    cable: Cable | None
    rail: int | None = None
    gpus: tuple[int, ...] = ()
    netdev: Netdev | None = None
    planned_address: Address | None = None
    assigned_lid: int = 0
    infiniband_mtu: int = 4096
    has_subnet_manager: bool = True
    pkeys: tuple[int, ...] = (0xFFFF,)
    first_address_gid: int = 2
    offers_roce_v2: bool = True
    loopback: bool = False
    sends_cnps: bool = True
    obeys_cnps: bool = True
    incast_share: float = 1
    """What is left of its rate while several send to it."""
    counters: Counter[str] = field(default_factory=Counter)
    impairments: list[Impairment] = field(default_factory=list)

    @cached_property
    def guid(self) -> int:
        return 0xA088C203 << 32 | chance.bits(self.identity, 32)

    @property
    def link_up(self) -> bool:
        cable = self.cable
        if cable is None or not cable.plugged or cable.leaf.link_layer != self.link_layer:
            return False
        return self.hca.present and (self.link_layer == "infiniband" or self.enabled)

    @property
    def enabled(self) -> bool:
        return self.netdev is None or self.netdev.up

    @property
    def state(self) -> Literal["DOWN", "INIT", "ACTIVE"]:
        if not self.link_up:
            return "DOWN"
        return "ACTIVE" if self.has_subnet_manager else "INIT"

    @property
    def lid(self) -> int:
        if self.link_layer == "ethernet":
            return 0
        return self.assigned_lid if self.state == "ACTIVE" else 0xFFFF

    @property
    def bond_size(self) -> int:
        return len(self.netdev.members) if self.netdev and self.netdev.members else 1

    @property
    def rdma_mtu(self) -> int:
        if self.link_layer == "infiniband" or self.netdev is None:
            return self.infiniband_mtu
        room = max(256, self.netdev.mtu - _MTU_HEADROOM_BYTES)
        return min(4096, 1 << (room.bit_length() - 1))

    @property
    def addresses(self) -> tuple[Address, ...]:
        return self.netdev.addresses if self.netdev else ()

    @property
    def gids(self) -> Mapping[int, Gid]:
        """The slots in use."""
        addresses = tuple([(int(address), address.version) for address in self.addresses])
        return gid_table(self.guid, self.link_layer, addresses, self.first_address_gid, self.offers_roce_v2)


@dataclass
class FabricManager:
    version: str
    running: bool = True


@dataclass(eq=False)
class Node:
    name: str
    management: Netdev
    booted: float
    boots: int = 1
    user: str = "ops"
    compute: bool = True
    """False for the controller and a login node, which have no hardware."""
    exchanges_left: int | None = None
    """How many more batches it answers before it dies."""

    local_netdevs: list[Netdev] = field(default_factory=list)
    """Those that lead to no other node, such as docker0. Every node has the same addresses on them."""
    tree: PciTree = field(default_factory=PciTree)
    cards: list[Card] = field(default_factory=list)
    fitted_hcas: list[Hca] = field(default_factory=list)
    fitted_gpus: list[Gpu] = field(default_factory=list)
    declared: dict[str, Port] = field(default_factory=dict)
    """The inventory's ports, by label."""
    nvswitch: bool = False
    """Without it, any NVLinks are bridges that join GPUs 0 and 1, 2 and 3, and so on."""
    nvls: bool = False
    nvlink_gbs: float = 0
    nvlink_domain: str | None = None
    cluster_uuid: str = "00000000-0000-0000-0000-000000000000"
    clique: int = 0
    imex_running: bool = True
    joins_clique: bool = True
    """Otherwise NCCL leaves multi-node NVLink off in its jobs, without a word."""
    has_amd_gpus: bool = False
    virtual: bool = False

    versions: Versions = field(default_factory=lambda: Versions.meeting(Expect()))
    server: Server = field(default_factory=lambda: Server.meeting(Expect()))
    modules: set[str] = field(default_factory=set)
    missing_in_image: set[str] = field(default_factory=set)
    has_image: bool = True
    denies_containers: bool = False
    gpus_held: bool = False
    fabric_manager_in_container: bool = False
    starts_on_first_cpus: bool = False
    rank_dies: list[int] = field(default_factory=list)
    missing_tools: set[str] = field(default_factory=set)
    sysctl: dict[str, str] = field(default_factory=dict)
    fabric_manager: FabricManager | None = None
    nvml_version: str | None = None
    """Where the library differs from the loaded driver."""
    open_driver: bool = True
    """Only the open kernel modules offer dma-buf."""
    iommu_passthrough: bool = True
    memlock_kb: int | None = None
    has_mpich: bool = False
    """In place of Open MPI."""
    accepts_tcp: bool = True
    """Without it, a firewall lets only SSH through to the management interface."""
    epilog_kills: bool = False
    epilog_ends: float = 0
    login_killed: bool = False
    """An epilog has ended the user's processes, and the run has yet to notice."""
    has_sudo: bool = True
    peer_ssh_works: bool = True
    perftest_has_cuda: bool = True
    nccl_sees_hcas: bool = True
    nccl_tests_have_mpi: bool = True
    corrupts_values: bool = False
    has_libcuda: bool = True
    has_cublas: bool = True
    compiles_ptx: bool = True

    slurm_jobs: dict[int, str] = field(default_factory=dict)
    """The user of each job that holds the node, by id."""
    job_lands_at: float = inf
    """When Slurm gives it to another job, unless it is held."""
    kernel_log: list[tuple[float, str]] = field(default_factory=list)
    nvlink_impairments: list[Impairment] = field(default_factory=list)
    domain_impairments: list[Impairment] = field(default_factory=list)
    nccl_network_impairments: list[Impairment] = field(default_factory=list)
    mpi_impairments: list[Impairment] = field(default_factory=list)

    @cached_property
    def settings(self) -> Settings:
        """Made at first use, so that the routes follow the addresses that faults have left."""
        routed = [(p.netdev, p.cable.gateway) for p in self.ports if p.netdev and p.cable and p.cable.gateway]
        return Settings(routes_at_boot(self.management, routed))

    @property
    def port_netdevs(self) -> list[Netdev]:
        return [port.netdev for port in self.ports if port.netdev]

    @property
    def hostname(self) -> str:
        return self.name.partition(".")[0].lstrip("@")

    @property
    def management_ip(self) -> str:
        return str(self.management.addresses[0].ip)

    @property
    def serial(self) -> str:
        return f"S{chance.bits('chassis ' + self.name, 28):07X}"

    @property
    def boot_id(self) -> str:
        return chance.uuid(f"boot {self.name} {self.boots}")

    @property
    def alive(self) -> bool:
        return self.exchanges_left != 0

    @property
    def hcas(self) -> list[Hca]:
        """The RDMA devices that the kernel shows."""
        return [hca for hca in self.fitted_hcas if hca.present] if "mlx5_ib" in self.modules else []

    @property
    def ports(self) -> list[Port]:
        return [port for hca in self.fitted_hcas if hca.present for port in hca.ports]

    @property
    def rails(self) -> list[Port]:
        return [port for port in self.declared.values() if port.rail is not None]

    @property
    def gpus(self) -> list[Gpu]:
        """The GPUs that the driver shows, by index."""
        return [gpu for gpu in self.fitted_gpus if gpu.on_bus] if "nvidia" in self.modules else []

    @property
    def verbs_hcas(self) -> list[Hca]:
        """Those that a program can open."""
        return self.hcas if "ib_uverbs" in self.modules else []

    @property
    def is_grace(self) -> bool:
        return any(gpu.kind.domain_busbw for gpu in self.fitted_gpus)

    @property
    def peermem(self) -> bool:
        return "nvidia_peermem" in self.modules

    @property
    def cuda_error(self) -> tuple[int, str] | None:
        """Why CUDA cannot start."""
        gpus = self.gpus
        if not gpus:
            return 100, "no CUDA-capable device is detected"
        if self.nvml_version:
            return 803, "system has unsupported display driver / cuda driver combination"
        stopped = self.fabric_manager is not None and not self.fabric_manager.running
        if stopped or any(gpu.fabric_status != "Success" for gpu in gpus):
            return 802, "system not yet initialized"
        if any(gpu.mig or gpu.error or gpu.compute_mode == "Prohibited" for gpu in gpus):
            return 46, "CUDA-capable device(s) is/are busy or unavailable"
        return None

    def card_of(self, function: PciDevice) -> Card:
        return next(card for card in self.cards if function in card.functions)

    def port_of(self, netdev: str) -> Port | None:
        """The port behind an interface, or behind a bond's member."""
        for port in self.ports:
            if port.netdev and (netdev == port.netdev.name or netdev in port.netdev.members):
                return port
        return None

    def use_gpu(self, gpu: Gpu, start: float, end: float) -> None:
        gpu.work.append((start, end))
        if gpu.xid_under_load is not None:
            self.log_xid(gpu, gpu.xid_under_load, start)
        if self.server.error_under_load:
            self.kernel_log.append((start, self.server.error_under_load))

    def log_xid(self, gpu: Gpu, code: int, time: float) -> None:
        text = _XID_TEXTS.get(code, "Ch 00000008")
        line = f"NVRM: Xid (PCI:{gpu.pci.bdf[:-2]}): {code}, pid='<unknown>', name=<unknown>, {text}"
        self.kernel_log.append((time, line))


def bare_node(name: str, position: int, booted: float) -> Node:
    """A machine with only its management interface."""
    address = IPv4Interface((0x0AFE0000 + 10 + position, 16))
    return Node(name, Netdev("mgmt0", f"{name}/mgmt0", 1500, addresses=(address,)), booted)
