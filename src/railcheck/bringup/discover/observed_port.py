"""A node's ports as plain values, with None for whatever could not be read."""

from dataclasses import dataclass

from railcheck.bringup.discover.majority import natural
from railcheck.bringup.discover.survey import is_declarable
from railcheck.bringup.routing import Routing
from railcheck.inventory.model import port_label
from railcheck.inventory.schema import LinkLayer, Pcie
from railcheck.judge.facts import Node, Port, keys
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.network import Address
from railcheck.judge.facts.pcie import Hop
from railcheck.judge.limits import pcie_gbps
from railcheck.tools import sysfs, topology
from railcheck.tools.neighbour import Neighbour

Position = tuple[str, int]
"""A PCI address, or without one the device's name, and the port's number."""

_TOP_RATES = {
    "ConnectX-4": 100,
    "ConnectX-5": 100,
    "ConnectX-6": 200,
    "ConnectX-7": 400,
    "ConnectX-8": 800,
    "BlueField-3": 400,
}


@dataclass(frozen=True)
class ObservedPort:
    hca: str
    number: int
    position: Position
    link_layer: LinkLayer
    is_active: bool
    is_management: bool
    is_software: bool
    is_unplugged: bool
    """The firmware says that there is no cable."""
    rate_gbps: float | None
    """None without a link."""
    idle_rate_gbps: float
    """A guess for a port without a link: the card's top rate, or else what the driver shows."""
    mtu: int | None
    """The interface's on Ethernet, and the RDMA MTU on InfiniBand."""
    netdev: str | None
    address: Address | None
    gateway: str | None
    neighbour: Neighbour | None
    pcie: Pcie | None
    """What the slowest link up to the root can do, whatever it trained at."""
    gpu_pcie: Pcie | None
    """The same of the way to a GPU, where that is faster."""
    distances: tuple[int, ...]
    """To each GPU, as `topology.distance` counts. Empty without a topology."""

    @property
    def label(self) -> str:
        return port_label(self.hca, self.number)


def observed_ports(node: Node) -> list[ObservedPort]:
    """In the order of their names, without the HCA that manages the NVSwitches."""
    routing = Routing(node)
    ports = [port for port in node.ports if not node.is_nvswitch_bridge(port.spec.hca)]
    return sorted((_observe(port, routing) for port in ports), key=lambda seen: natural(seen.label))


def _observe(port: Port, routing: Routing) -> ObservedPort:
    spec, netdev = port.spec, if_known(lambda: port.netdev)
    names = {netdev.name, *routing.interfaces_of(spec.hca)[spec.number - 1 :][:1]} if netdev else set()
    mtu = (
        (netdev.mtu if netdev else None) if spec.link_layer == "ethernet" else if_known(lambda: port.rdma_mtu)
    )
    return ObservedPort(
        hca=spec.hca,
        number=spec.number,
        position=(port.pci or spec.hca, spec.number),
        link_layer=spec.link_layer,
        is_active=bool(if_known(lambda: port.is_active or port.awaits_subnet_manager)),
        is_management=not routing.lifelines.isdisjoint(names),
        is_software=bool(if_known(lambda: port.is_software)),
        is_unplugged=port.is_unplugged,
        rate_gbps=if_known(lambda: _shown_rate(port) if port.awaits_subnet_manager else port.rate_gbps)
        or None,
        idle_rate_gbps=_TOP_RATES.get(port.model or "") or if_known(lambda: _shown_rate(port)) or 100,
        mtu=mtu,
        netdev=netdev.name if netdev and is_declarable(netdev.name) else None,
        address=min(netdev.addresses, key=lambda held: held.version, default=None) if netdev else None,
        gateway=routing.gateway_on(netdev.name) if netdev else None,
        neighbour=if_known(lambda: port.neighbour),
        pcie=if_known(lambda: _slowest(port.pcie.hops)),
        gpu_pcie=if_known(lambda: _to_gpu(port)),
        distances=if_known(lambda: _distances(port)) or (),
    )


def _shown_rate(port: Port) -> float:
    path = f"{keys.RDMA_DEVICES}/{port.spec.hca}/ports/{port.spec.number}/rate"
    return port.node.evidence.parse_file(path, sysfs.parse_rate_gbps)


def _to_gpu(port: Port) -> Pcie | None:
    """Below the switch that the card, or its DMA function, shares with a GPU."""
    for gpu in port.node.gpus:
        own = gpu.dma_function or port.pcie
        if bridges := own.bridges_to(gpu.pcie):
            link = _slowest([hop for hop in own.hops + gpu.pcie.hops if hop.upper in bridges])
            to_cpu = _slowest(port.pcie.hops)
            return link if link and to_cpu and pcie_gbps(link) > pcie_gbps(to_cpu) else None
    return None


def _slowest(hops: list[Hop]) -> Pcie | None:
    link = min((hop.possible for hop in hops), key=lambda link: link.speed_gts * link.width)
    if link.width not in (1, 2, 4, 8, 16, 32):
        return None
    return Pcie.model_validate({"gen": sysfs.PCIE_GENERATIONS[link.speed_gts], "width": link.width})


def _distances(port: Port) -> tuple[int, ...]:
    if not port.node.expect.gpus or port.spec.hca not in (table := port.node.nvidia.topology).nics:
        return ()
    return tuple(topology.distance(table.relation(gpu, port.spec.hca)) for gpu in table.gpus)
