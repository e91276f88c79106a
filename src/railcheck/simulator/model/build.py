"""Builds the healthy node that an inventory describes."""

from ipaddress import IPv4Interface

from railcheck.inventory.model import NodeSpec, PortSpec
from railcheck.inventory.schema import Document, Expect, Fabric
from railcheck.simulator import chance
from railcheck.simulator.model import products
from railcheck.simulator.model.gpu import Gpu
from railcheck.simulator.model.network import Cable, Leaf, Netdev, Qos
from railcheck.simulator.model.node import LLDPAD_TOOLS, MSTFLINT_TOOLS, Card, FabricManager, Hca, Node, Port
from railcheck.simulator.model.pcie import Kind, PciDevice, PcieLink, PciTree
from railcheck.simulator.model.server import Server
from railcheck.simulator.model.versions import Versions, version_like
from railcheck.simulator.model.wiring import Wiring

_FIRST_CARD_SLOT = 32
_USUAL_CLIQUE = 32766
_GRACE_GPU_DOMAINS = (0x8, 0x9, 0x18, 0x19)
_IPOIB_MTU = 2044
_RDMA_MODULES = {"mlx5_core", "mlx5_ib", "ib_core", "ib_uverbs", "ib_umad", "ib_cm", "rdma_cm", "rdma_ucm"}
_GPU_MODULES = {"nvidia", "nvidia_uvm", "nvidia_modeset", "nvidia_peermem"}
_GPU_TOOLS = {"nvidia-smi", "dcgmi", "nvidia-bug-report.sh"}
_BMC_LINKS = (("usb0", "169.254.0.18/24"), ("idrac", "169.254.1.2/24"), ("enxb03af2b6059f", "169.254.3.1/24"))
_FURTHER_BRIDGES = ((), (("virbr0", "192.168.122.1/24"),), (("br-3f9c1e7ab204", "172.18.0.1/16"),))

CardSpec = list[PortSpec]


def equip(node: Node, spec: NodeSpec, document: Document, wiring: Wiring) -> None:
    node.user = spec.user or document.ssh.user or node.user
    node.server = Server.meeting(spec.expect)
    _install_software(node, spec.expect)
    tree = node.tree
    cards = _cards(spec)
    on_grace = spec.expect.gpus and products.gpu_kind(spec.expect).domain_busbw
    card_devices, gpu_devices = (_lay_out_grace if on_grace else _lay_out)(tree, cards, spec)
    for ports, device in zip(cards, card_devices, strict=True):
        card = _fit_card(node, ports[0].label, max(port.rate_gbps for port in ports), device)
        _apply_expected_firmware(card, spec.expect)
        for port in ports:
            _fit_port(
                _hca(node, card, port.hca), port, (spec.own_platform or document).fabric, spec.expect, wiring
            )
        for _ in range(len(card.functions), card.ports[0].bond_size):
            card.functions.append(tree.add_function(device, len(card.functions)))
    node.declared = {port.label: node.declared[port.label] for port in spec.ports}
    _fit_gpus(node, spec.expect, gpu_devices)
    if spec.nvlink_domain:
        node.nvlink_domain, node.clique = spec.nvlink_domain, _USUAL_CLIQUE
        node.cluster_uuid = chance.uuid(f"NVLink domain {spec.nvlink_domain}")
        node.imex_running = spec.expect.imex == "always"
    else:
        node.missing_tools.add("nvidia-imex-ctl")
    _guard_against_arp_flux(node)
    _add_local_netdevs(node, document.cluster)


def fit_spare_card(node: Node, functions: int, leaf: Leaf) -> Card:
    """A card that the inventory does not declare. Its ports are up, at 100 Gb/s."""
    (device,) = node.tree.add_switch([("hca", PcieLink(4, 16))], numa=0)
    card = _fit_card(node, f"spare{len(node.cards)}", 100, device)
    for _ in range(functions):
        taken = {hca.name for hca in node.fitted_hcas}
        name = next(f"mlx5_{n}" for n in range(len(taken), 2 * len(taken) + 1) if f"mlx5_{n}" not in taken)
        hca, identity, layer = _hca(node, card, name), f"{node.name}/{name}", leaf.link_layer
        port = Port(identity, hca, 1, layer, layer, 100, Cable(identity, leaf, "1"), assigned_lid=1)
        if layer == "ethernet":
            port.netdev = Netdev(f"ens{card.slot}f{len(card.ports)}", identity, 1500)
        hca.ports.append(port)
        card.ports.append(port)
    return card


def _install_software(node: Node, expect: Expect) -> None:
    node.versions = Versions.meeting(expect)
    node.modules = _RDMA_MODULES | {name.replace("-", "_") for name in expect.modules}
    node.missing_tools = {*LLDPAD_TOOLS, *MSTFLINT_TOOLS}
    if node.versions.ofed is None:
        node.missing_tools.add("ofed_info")
    if expect.gpus:
        node.modules |= _GPU_MODULES
    else:
        node.missing_tools |= _GPU_TOOLS
    if expect.nvswitch if expect.fabric_manager is None else expect.fabric_manager:
        node.fabric_manager = FabricManager(node.versions.driver)
    else:
        node.missing_tools.add("nv-fabricmanager")


def _cards(spec: NodeSpec) -> list[CardSpec]:
    labels = {port.hca: port.card for port in spec.ports if port.card}
    cards: dict[tuple[bool, str], CardSpec] = {}
    for port in spec.ports:
        cards.setdefault((port.hca in labels, labels.get(port.hca, port.hca)), []).append(port)
    return list(cards.values())


def _served_gpus(card: CardSpec, spec: NodeSpec) -> set[int]:
    count = spec.expect.gpus
    if any(rail.gpus for rail in spec.rails):
        return {gpu for port in card for gpu in port.gpus if gpu < count}
    return {port.rail * count // len(spec.rails) for port in card if count and port.rail is not None}


def _switch_groups(cards: list[CardSpec], spec: NodeSpec) -> list[tuple[list[int], list[int]]]:
    """The GPUs and the cards under each PCIe switch. A card sits with all the GPUs that it serves."""
    groups: list[tuple[list[int], list[int]]] = [([gpu], []) for gpu in range(spec.expect.gpus)]
    for number, card in enumerate(cards):
        served = _served_gpus(card, spec)
        joined = [group for group in groups if served.intersection(group[0])]
        if not joined:
            groups.append(([], [number]))
            continue
        for other in joined[1:]:
            joined[0][0].extend(other[0])
            joined[0][1].extend(other[1])
            groups.remove(other)
        joined[0][1].append(number)
    return groups


def _card_link(card: CardSpec) -> PcieLink:
    if declared := next(filter(None, (port.gpu_pcie or port.pcie for port in card)), None):
        return PcieLink(declared.gen, declared.width)
    return PcieLink(products.card_kind(max(port.rate_gbps for port in card)).pcie_gen, 16)


def _lay_out(tree: PciTree, cards: list[CardSpec], spec: NodeSpec) -> tuple[list[PciDevice], list[PciDevice]]:
    """The PCI devices of the cards and of the GPUs, each in the inventory's order."""
    groups = _switch_groups(cards, spec)
    compute_groups = sum(bool(gpus) or cards[members[0]][0].rail is not None for gpus, members in groups)
    card_devices: dict[int, PciDevice] = {}
    gpu_devices: dict[int, PciDevice] = {}
    for position, (gpus, members) in enumerate(groups):
        links = [_card_link(cards[member]) for member in members]
        gpu_gen = max([products.gpu_kind(spec.expect).pcie_gen, *(link.gen for link in links)])
        endpoints: list[tuple[Kind, PcieLink]] = [("gpu", PcieLink(gpu_gen, 16)) for _ in gpus]
        endpoints += [("hca", link) for link in links]
        numa = 2 * position // compute_groups if position < compute_groups else position % 2
        devices = tree.add_switch(endpoints, numa, _uplink(cards) if gpus else None)
        gpu_devices.update(zip(gpus, devices[: len(gpus)], strict=True))
        card_devices.update(zip(members, devices[len(gpus) :], strict=True))
    return [card_devices[n] for n in sorted(card_devices)], [gpu_devices[n] for n in sorted(gpu_devices)]


def _uplink(cards: list[CardSpec]) -> PcieLink | None:
    """Of the GPUs' switches, where the way to the CPU is slower than that from a card to its GPU."""
    links = (port.pcie for card in cards for port in card if port.gpu_pcie and port.gpu_pcie != port.pcie)
    return next((PcieLink(link.gen, link.width) for link in links if link), None)


def _lay_out_grace(
    tree: PciTree, cards: list[CardSpec], spec: NodeSpec
) -> tuple[list[PciDevice], list[PciDevice]]:
    """Each card and each GPU has a root port of its own, on the CPU that they share."""
    count, kind = spec.expect.gpus, products.gpu_kind(spec.expect)
    of_cards = []
    for card in cards:
        link = PcieLink(card[0].pcie.gen, card[0].pcie.width) if card[0].pcie else _card_link(card)
        of_cards += tree.add_switch([("hca", link)], 2 * min(_served_gpus(card, spec), default=0) // count)
    of_gpus = []
    for index in range(count):
        tree.begin_domain(_GRACE_GPU_DOMAINS[index % 4] + 0x20 * (index // 4))
        kinds: list[Kind] = ["gpu", "dma"] if kind.has_data_direct else ["gpu"]
        endpoints = [(each, PcieLink(kind.pcie_gen, 16)) for each in kinds]
        gpu, *dma = tree.add_switch(endpoints, 2 * index // count, PcieLink(4, 1))
        of_gpus.append(gpu)
        for function in dma:
            bridges = gpu.chain[0], function.chain[-2], gpu.chain[-2]
            for bridge, bit in zip(bridges, ("SrcValid", "ReqRedir", "CmpltRedir"), strict=True):
                bridge.acs, bridge.acs_bit_off = True, bit
    return of_cards, of_gpus


def _fit_card(node: Node, label: str, rate_gbps: float, device: PciDevice) -> Card:
    kind = products.card_kind(rate_gbps)
    slot = _FIRST_CARD_SLOT + len(node.cards)
    node.cards.append(Card(f"{node.name}/{label}", kind, slot, kind.board_id, kind.firmware, [device]))
    return node.cards[-1]


def _apply_expected_firmware(card: Card, expect: Expect) -> None:
    if expect.hca_firmware:
        if card.board_id not in expect.hca_firmware:
            card.board_id = next(iter(expect.hca_firmware))
        card.firmware = version_like(expect.hca_firmware[card.board_id], card.firmware)


def _hca(node: Node, card: Card, name: str) -> Hca:
    """The card's RDMA device of this name. Each new one is another PCI function."""
    for port in card.ports:
        if port.hca.name == name:
            return port.hca
    if card.ports:
        card.functions.append(node.tree.add_function(card.functions[0], len(card.functions)))
    node.fitted_hcas.append(Hca(name, node, card, card.functions[-1]))
    return node.fitted_hcas[-1]


def _fit_port(hca: Hca, spec: PortSpec, fabric: Fabric, expect: Expect, wiring: Wiring) -> None:
    identity, layer = f"{spec.node}/{spec.label}", spec.link_layer
    port = Port(identity, hca, spec.number, layer, layer, spec.rate_gbps, wiring.cable(spec))
    port.rail, port.gpus = spec.rail, spec.gpus
    port.planned_address, port.assigned_lid = wiring.address(spec), wiring.lid(spec)
    if fabric.link_layer == "infiniband":
        port.infiniband_mtu = min(fabric.mtu, 4096)
    if spec.pkey is not None:
        port.pkeys = (spec.pkey | 0x8000, 0x7FFF)
    if spec.netdev or port.planned_address:
        port.netdev = _netdev(port, spec, fabric)
        port.netdev.qos = _qos(fabric, expect)
    hca.ports.append(port)
    hca.card.ports.append(port)
    hca.node.declared[spec.label] = port


def _netdev(port: Port, spec: PortSpec, fabric: Fabric) -> Netdev:
    card = port.hca.card
    addresses = (port.planned_address,) if port.planned_address else ()
    if port.link_layer == "infiniband":
        name = spec.netdev or f"ibs{card.slot}f{len(card.ports)}"
        return Netdev(name, port.identity, _IPOIB_MTU, addresses=addresses)
    mtu = fabric.mtu if fabric.link_layer == "ethernet" else 9000
    if "_bond_" in spec.hca:
        name = spec.netdev or f"bond{spec.hca.rpartition('_')[2]}"
        members = (f"ens{card.slot}f0", f"ens{card.slot}f1")
        return Netdev(name, port.identity, mtu, addresses=addresses, members=members)
    return Netdev(spec.netdev or f"ens{card.slot}f{len(card.ports)}", port.identity, mtu, addresses=addresses)


def _qos(fabric: Fabric, expect: Expect) -> Qos:
    qos = Qos()
    dscp = None if fabric.traffic_class is None else fabric.traffic_class >> 2
    if dscp is not None:
        qos.lossless = frozenset({qos.priority(dscp)})
    if expect.qos and expect.qos.trust:
        qos.trust = expect.qos.trust
    if expect.qos and expect.qos.pfc is not None:
        qos.lossless = frozenset(expect.qos.pfc)
    if dscp is not None and qos.lossless and qos.priority(dscp) not in qos.lossless:
        qos.remapped[dscp] = min(qos.lossless)
    return qos


def _fit_gpus(node: Node, expect: Expect, devices: list[PciDevice]) -> None:
    kind, name = products.gpu_kind(expect), products.gpu_name(expect)
    nvlinks = (kind.nvlinks if expect.nvswitch else 0) if expect.nvlinks is None else expect.nvlinks
    vbios = version_like(expect.vbios, "96.00.99.00.01")
    watts = expect.power_limit_w or kind.watts
    node.fitted_gpus = [
        Gpu(f"gpu{index}", f"{node.name}/gpu{index}", kind, name, device, vbios, nvlinks, watts)
        for index, device in enumerate(devices)
    ]
    for gpu in node.fitted_gpus:
        functions = (device for device in node.tree.devices if device.kind == "dma")
        gpu.dma_function = next((each for each in functions if each.switch is gpu.pci.switch), None)
    node.iommu_passthrough = not node.is_grace
    if not devices or not expect.nvswitch:
        return
    node.nvswitch, node.nvls = True, expect.nvls and kind.nvls_busbw is not None
    node.nvlink_gbs = expect.nvlink_gbs or kind.nvlink_gbs
    if kind.pci_switches:
        node.tree.add_switch([("nvswitch", PcieLink(3, 2)) for _ in range(kind.pci_switches)], numa=0)
    if kind in (products.B200, products.B300):
        fit_spare_card(node, 4, Leaf("nvswitch", "infiniband", 1)).manages_nvswitch = True


def _add_local_netdevs(node: Node, cluster: str) -> None:
    """A cluster's servers are of one make, but not all have run the same containers."""
    bmc = _BMC_LINKS[chance.bits(f"bmc {cluster}", 16) % len(_BMC_LINKS)]
    bridges = _FURTHER_BRIDGES[chance.bits(f"bridges {node.name}", 16) % len(_FURTHER_BRIDGES)]
    node.local_netdevs = [
        Netdev(name, f"{node.name}/{name}", 1500, addresses=(IPv4Interface(address),))
        for name, address in (bmc, ("docker0", "172.17.0.1/16"), *bridges)
    ]


def _guard_against_arp_flux(node: Node) -> None:
    subnets = [port.cable.subnet for port in node.rails if port.cable and port.cable.subnet]
    if len(set(subnets)) < len(subnets):
        node.sysctl.update({"net.ipv4.conf.all.arp_ignore": "1", "net.ipv4.conf.all.arp_announce": "2"})
