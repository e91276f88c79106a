"""What is asked of each node without loading it. `judge.facts` reads the replies."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from glob import escape
from typing import Any

from railcheck.inventory.model import Inventory, NodeSpec, PortSpec
from railcheck.inventory.schema import Container, Document
from railcheck.judge.applicability import has_qos, skip_reason
from railcheck.judge.facts import Gpu, Node, Port, keys, reads
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.host import required_modules
from railcheck.judge.facts.pcie import AER_KINDS, PciDevice
from railcheck.judge.facts.read import Read
from railcheck.judge.facts.software import nccl_candidates, nccl_library
from railcheck.remote.protocol import POD_STATE, Batch, Command
from railcheck.tools import (
    Argv,
    containers,
    kernel_log,
    meminfo,
    memlock,
    mlxconfig,
    mlxlink,
    versions,
)

_PULL_S = 3600
_BOOT_FILES = (keys.BOOT_ID, kernel_log.UPTIME_PATH)
_NODE_FILES = (
    keys.HOSTNAME,
    keys.KERNEL_RELEASE,
    keys.KERNEL_COMMAND_LINE,
    keys.MODULES,
    keys.VENDOR,
    keys.PRODUCT,
    keys.BIOS,
    keys.OS_RELEASE,
    meminfo.PATH,
    f"{keys.NVME_CONTROLLERS}/*/transport",
    memlock.LIMITS_PATH,
    memlock.STATUS_PATH,
    f"{keys.RDMA_DEVICES}/*/ports/*/state",
)
_HCA_FILES = ("fw_ver", "board_id", "hca_type", "node_guid", "device/local_cpulist")
_AER_FILES = tuple(f"aer_dev_{kind}" for kind in AER_KINDS)
_PCI_FILES = (
    *(f"{which}_link_{what}" for which in ("current", "max") for what in ("speed", "width")),
    *_AER_FILES,
)
_ARP_SETTINGS = ("arp_ignore", "arp_announce", "arp_filter", "rp_filter")


def first_batch(inventory: Inventory, spec: NodeSpec) -> Batch:
    """All that can be asked for knowing only the inventory."""
    nccl = inventory.document.nccl
    files = [*_BOOT_FILES, *_NODE_FILES, *(path for port in spec.ports for path in _port_files(port))]
    links = [
        *(f"{keys.RDMA_DEVICES}/{pattern}" for pattern in ("*", "*/device", "*/device/physfn")),
        *(f"{_device(port)}/device/net/*" for port in spec.ports),
        *(f"{keys.LOADED_MODULES}/{escape(name.replace('-', '_'))}" for name in required_modules(spec)),
    ]
    run = _commands(read for read in reads.OF_EACH_NODE if not skip_reason(read.only, inventory, spec, None))
    if nccl.mpi_home:
        run[reads.MPI.key] = Command((f"{nccl.mpi_home}/bin/mpirun", *reads.MPI.argv[1:]))
    run |= _about_the_image(inventory.document)
    for usual, _ in (mlxconfig.PROGRAMS, mlxlink.PROGRAMS) if spec.ports else ():
        run[keys.installed(usual)] = Command((usual, "--version"))
    if any(port.link_layer == "ethernet" for port in spec.ports):
        links.append(f"{keys.NETDEVS}/*/device")  # Any of them may be a bond's member.
    if spec.expect.gpus:
        files += [versions.DRIVER_PATH, *keys.PEERMEM]
        links += [f"{keys.PCI_DEVICES}/*", f"{keys.DRIVER_GPUS}/*"]
        links += [f"{escape(folder)}/libnccl.so.2" for folder in nccl.library_path]
    else:  # To know of GPUs that the inventory does not declare, with or without a driver.
        files.append(f"{keys.PCI_DEVICES}/*/modalias")
    return Batch(reads=_unique(files), links=_unique(links), run=run)


def second_batch(node: Node) -> Batch:
    """What depends on the first reply: addresses on the PCI bus, names of interfaces, and what needs root."""
    hcas, gpus = _hca_devices(node), _gpu_devices(node)
    addresses = _unique(pci for device in hcas + gpus for pci in device.path)
    groups = [f"{keys.PCI_DEVICES}/{device.address}/iommu_group" for device in hcas + gpus if gpus]
    files = [
        *(f"{keys.PCI_DEVICES}/{pci}/{name}" for pci in addresses for name in _PCI_FILES),
        *(f"{group}/type" for group in groups),
    ]
    on_grace = [gpu for gpu in _answering(node) if gpu.status.has_c2c and _pci_device(gpu)]
    # One of a GPU's neighbours may be a card's DMA function, whose bridges then matter.
    beside = [pci for gpu in on_grace for path in gpu.neighbours for pci in path]
    files += [f"{keys.PCI_DEVICES}/{pci}/{name}" for pci in beside for name in ("modalias", *_PCI_FILES)]
    if node.expect.gpus and not gpus:  # They may be another vendor's.
        files.append(f"{keys.PCI_DEVICES}/*/modalias")
    nccl = if_known(lambda: nccl_candidates(node)) if node.expect.gpus else None
    links = [*groups, *map(escape, nccl or ())]

    described = [
        # A device's errors are counted only if its root port reports them.
        *(pci for device in hcas + gpus for pci in (device.address, device.path[0])),
        *(pci for hca in hcas for gpu in gpus for pci in hca.bridges_to(gpu)),
        *(pci for gpu in on_grace if gpu.neighbours for pci in (*gpu.pcie.path, *beside)),
        *_functions_of_active_cards(node),
    ]
    run = _commands(map(reads.lspci, described))
    if nccl and node.inventory.document.container:
        run |= _commands([reads.nccl_banner(*nccl)])
    elif nccl and not versions.names_nccl_version(library := nccl_library(node) or nccl[-1]):
        run |= _commands([reads.nccl_banner(library)])
    for read in (reads.DMESG, reads.LLDPD):
        if _was_refused(node, read.key):
            run[keys.as_root(read.key)] = replace(read.command(), sudo=True)
    for port in node.ports:
        run |= _mlxconfig(port) | _mlxlink(port)
    for port in filter(_has_ethernet_interface, node.ports):
        files += _interface_files(port)
        run |= _interface_commands(port) if port in node.rails else {}
    return Batch(reads=_unique(files), links=_unique(links), run=run)


def after_batch(node: Node) -> Batch:
    """What load can change. `node` holds the facts from before it."""
    files = [*_BOOT_FILES, *(path for port in node.ports for path in _changing_files(port.spec))]
    run = {reads.DMESG.key: replace(reads.DMESG.command(), sudo=_was_refused(node, reads.DMESG.key))}
    for device in _hca_devices(node) + _gpu_devices(node):
        files += [f"{keys.PCI_DEVICES}/{pci}/{name}" for pci in device.path for name in _AER_FILES]
    if node.expect.gpus:
        run |= _commands([reads.NVIDIA_SMI])
    for port in node.ports:
        run |= _mlxlink(port)
    return Batch(reads=_unique(files), run=run)


def pull_batch(container: Container) -> Batch:
    argv = containers.pull_argv(container.runtime, container.image)
    return Batch(run={keys.IMAGE_PULL: Command(argv, _PULL_S, sudo=container.sudo)})


def _about_the_image(document: Document) -> dict[str, Command]:
    if document.node_pods:
        return {keys.POD_STATE: Command(("printenv", POD_STATE), place="python")}
    if (container := document.container) and container.runtime in containers.ENGINES:
        return _commands([reads.image_digest(container.runtime, container.image, sudo=container.sudo)])
    return {}


def _commands(wanted: Iterable[Read[Any]]) -> dict[str, Command]:
    return {read.key: read.command() for read in wanted}


def _unique(items: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(items))


def _device(port: PortSpec) -> str:
    return f"{keys.RDMA_DEVICES}/{escape(port.hca)}"


def _changing_files(port: PortSpec) -> list[str]:
    names = ("state", "phys_state", "link_layer", "rate", "counters/*", "hw_counters/*")
    of_port = (f"ports/{port.number}/{name}" for name in names)
    return [f"{_device(port)}/{name}" for name in ("parent", "device/vendor", *of_port)]


def _port_files(port: PortSpec) -> list[str]:
    if port.link_layer == "infiniband":
        names = ["lid", "sm_lid", "gids/0", "pkeys/*" if port.pkey else "pkeys/0"]
    else:
        # These cannot be read for an unused slot, whereas `gids/*` would give hundreds of zeros.
        names = ["gid_attrs/types/*", "gid_attrs/ndevs/*"]
    of_port = (f"ports/{port.number}/{name}" for name in names)
    return [*_changing_files(port), *(f"{_device(port)}/{name}" for name in (*_HCA_FILES, *of_port))]


def _functions_of_active_cards(node: Node) -> list[str]:
    """Only its product data tells the NVSwitches' bridge from a stray card, and only on some functions."""
    active = [label.partition(":")[0] for label in node.undeclared_active_ports]
    slots = {pci.rpartition(".")[0] for hca in active for pci in node.pcie_path_of(hca)[-1:]}
    hcas = node.evidence.links_in(keys.RDMA_DEVICES)
    return [pci for hca in hcas for pci in node.pcie_path_of(hca)[-1:] if pci.rpartition(".")[0] in slots]


def _hca_devices(node: Node) -> list[PciDevice]:
    return [device for port in node.ports if port.pci for device in port.functions]


def _answering(node: Node) -> list[Gpu]:
    return (if_known(lambda: node.nvidia.answering) if node.expect.gpus else None) or []


def _gpu_devices(node: Node) -> list[PciDevice]:
    return [device for gpu in _answering(node) if (device := _pci_device(gpu))]


def _pci_device(gpu: Gpu) -> PciDevice | None:
    return if_known(lambda: gpu.pcie)


def _has_ethernet_interface(port: Port) -> bool:
    return port.spec.link_layer == "ethernet" and if_known(lambda: port.wires) is not None


def _was_refused(node: Node, key: str) -> bool:
    """Whether a command that some systems keep for root failed without it."""
    # Debian's lldpctl cannot even be started by most users, so it counts as missing.
    output = node.evidence.record.outputs.get(key)
    return output is not None and not output.ok and output.problem != "timeout"


def _mellanox_program(port: Port, programs: tuple[str, str]) -> str | None:
    """NVIDIA's own tool, or else its open twin. None for a port that answers neither."""
    if not (port.pci and if_known(lambda: port.is_mellanox)):
        return None
    usual, twin = programs
    answer = port.node.evidence.attempt(keys.installed(usual))
    return twin if answer and answer.problem == "missing" else usual


def _firmware_query(device: PciDevice, argv: Argv) -> Command:
    # A card's firmware serves one tool at a time.
    return Command(argv, reads.SLOW_TOOL_S, sudo=True, queue=device.card)


def _mlxconfig(port: Port) -> dict[str, Command]:
    if program := _mellanox_program(port, mlxconfig.PROGRAMS):
        return {
            keys.mlxconfig(port.card): _firmware_query(port.pcie, mlxconfig.argv(port.pcie.address, program))
        }
    return {}


def _mlxlink(port: Port) -> dict[str, Command]:
    if not (program := _mellanox_program(port, mlxlink.PROGRAMS)):
        return {}
    own = mlxlink.argv(port.pcie.address, port.spec.number, program)
    run = {keys.mlxlink(port.label): _firmware_query(port.pcie, own)}
    for connector in port.connectors:
        if device := connector.function:
            run[connector.key] = _firmware_query(device, mlxlink.argv(device.address, 1, program))
    for device in port.functions:
        run.setdefault(
            keys.mlxlink_pcie(device.card),
            _firmware_query(device, mlxlink.pcie_argv(device.address, program)),
        )
    return run


def _interface_files(port: Port) -> Iterator[str]:
    yield from (f"{_device(port.spec)}/ports/{port.spec.number}/gids/{slot}" for slot in port.gid_slots)
    for scope in ("all", escape(port.netdev.name)):
        yield from (f"{keys.IPV4_SETTINGS}/{scope}/{name}" for name in _ARP_SETTINGS)
    if port.is_bond:
        yield from (f"{keys.NETDEVS}/{escape(wire.name)}/speed" for wire in port.wires)


def _interface_commands(port: Port) -> dict[str, Command]:
    node, names = port.node, [wire.name for wire in port.wires]
    run: dict[str, Command] = {}
    if has_qos(node.inventory.document, node.expect) and if_known(lambda: port.is_mellanox):
        run |= _commands(map(reads.qos, names))
    if not ((of_lldpd := node.evidence.attempt(reads.LLDPD.key)) and of_lldpd.ok):
        run |= _commands(map(reads.lldpad, names))
    return run
