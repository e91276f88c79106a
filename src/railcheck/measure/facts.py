"""What is asked of each node without loading it. `judge.facts` reads the replies."""

from collections.abc import Iterable, Iterator
from glob import escape

from railcheck.inventory.model import Inventory, NodeSpec, PortSpec
from railcheck.judge.facts import Gpu, Node, Port, keys
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.hca import required_modules
from railcheck.judge.facts.pcie import AER_KINDS, PciDevice
from railcheck.judge.facts.software import nccl_candidates, nccl_library
from railcheck.judge.traits import has_fabric_manager, has_qos
from railcheck.remote.protocol import Batch, Command
from railcheck.tools import (
    Argv,
    dmidecode,
    ibv_devinfo,
    ip,
    ip_settings,
    kernel_log,
    lldpad,
    lldpd,
    lspci,
    memlock,
    mlnx_qos,
    mlxconfig,
    mlxlink,
    nvidia_smi,
    ofed_info,
    perftest,
    systemctl,
    topology,
    versions,
)

_BOOT_FILES = (keys.BOOT_ID, kernel_log.UPTIME_PATH)
_NODE_FILES = (
    keys.HOSTNAME,
    keys.KERNEL_RELEASE,
    keys.KERNEL_COMMAND_LINE,
    keys.MODULES,
    keys.VENDOR,
    keys.PRODUCT,
    versions.LIMITS_PATH,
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

# Without persistence mode, each call first wakes every GPU.
_SLOW_TOOL_S = 120


def first_batch(inventory: Inventory, spec: NodeSpec) -> Batch:
    """All that can be asked for knowing only the inventory."""
    nccl = inventory.document.nccl
    mpirun = f"{nccl.mpi_home}/bin/mpirun" if nccl.mpi_home else versions.MPI_ARGV[0]
    reads = [*_BOOT_FILES, *_NODE_FILES, *(path for port in spec.ports for path in _port_files(port))]
    links = [
        *(f"{keys.RDMA_DEVICES}/{pattern}" for pattern in ("*", "*/device", "*/device/physfn")),
        *(f"{_device(port)}/device/net/*" for port in spec.ports),
        *(f"{keys.LOADED_MODULES}/{escape(name.replace('-', '_'))}" for name in required_modules(spec)),
    ]
    run = {
        keys.USER: Command(("id", "-un")),
        keys.VIRTUALISATION: Command(("systemd-detect-virt", "--vm")),
        keys.HYPERVISOR_FLAG: Command(("grep", "-qw", "hypervisor", "/proc/cpuinfo")),
        keys.DMESG: Command(kernel_log.ARGV),
        keys.DMIDECODE: Command(dmidecode.ARGV, sudo=True),
        keys.OFED: Command(ofed_info.ARGV),
        keys.MPI: Command((mpirun, *versions.MPI_ARGV[1:])),
        keys.PERFTEST_HELP: Command(perftest.HELP_ARGV),
        keys.PERFTEST_VERSION: Command(perftest.VERSION_ARGV),
    }
    if nccl.launcher == "slurm":
        run[memlock.SLURMD_KEY] = Command(memlock.SLURMD_LIMITS_ARGV)
    if spec.ports:
        run |= _network_commands(spec)
    if any(port.link_layer == "ethernet" for port in spec.ports):
        links.append(f"{keys.NETDEVS}/*/device")  # Any of them may be a bond's member.
    if spec.expect.gpus:
        reads += [versions.DRIVER_PATH, *keys.PEERMEM]
        links += [f"{keys.PCI_DEVICES}/*", f"{keys.DRIVER_GPUS}/*"]
        links += [f"{escape(folder)}/libnccl.so.2" for folder in nccl.library_path]
        run |= _gpu_commands(spec)
    else:  # To know of GPUs that the inventory does not declare, with or without a driver.
        reads.append(f"{keys.PCI_DEVICES}/*/modalias")
        run[keys.NVIDIA_SMI] = Command(nvidia_smi.ARGV, _SLOW_TOOL_S)
    return Batch(reads=_unique(reads), links=_unique(links), run=run)


def second_batch(node: Node) -> Batch:
    """What depends on the first reply: addresses on the PCI bus, names of interfaces, and what needs root."""
    hcas, gpus = _hca_devices(node), _gpu_devices(node)
    addresses = _unique(pci for device in hcas + gpus for pci in device.path)
    groups = [f"{keys.PCI_DEVICES}/{device.address}/iommu_group" for device in hcas + gpus if gpus]
    reads = [
        *(f"{keys.PCI_DEVICES}/{pci}/{name}" for pci in addresses for name in _PCI_FILES),
        *(f"{group}/type" for group in groups),
    ]
    nccl = if_known(lambda: nccl_candidates(node)) if node.expect.gpus else None
    links = [*groups, *map(escape, nccl or ())]

    described = [
        # A device's errors are counted only if its root port reports them.
        *(pci for device in hcas + gpus for pci in (device.address, device.path[0])),
        *(pci for hca in hcas for gpu in gpus for pci in hca.bridges_to(gpu)),
        *_functions_of_active_cards(node),
    ]
    run = {keys.lspci(pci): Command(lspci.argv(pci), sudo=True, queue="lspci") for pci in described}
    if nccl:
        run |= _nccl_banner(nccl_library(node) or nccl[-1])
    for key, argv in ((keys.DMESG, kernel_log.ARGV), (keys.LLDPD, lldpd.ARGV)):
        if _was_refused(node, key):
            run[keys.as_root(key)] = Command(argv, sudo=True)
    for port in node.ports:
        run |= _mlxconfig(port) | _mlxlink(port)
    for port in filter(_has_ethernet_interface, node.ports):
        reads += _interface_files(port)
        run |= _interface_commands(port) if port in node.rails else {}
    return Batch(reads=_unique(reads), links=_unique(links), run=run)


def after_batch(node: Node) -> Batch:
    """What load can change. `node` holds the facts from before it."""
    reads = [*_BOOT_FILES, *(path for port in node.ports for path in _changing_files(port.spec))]
    run = {keys.DMESG: Command(kernel_log.ARGV, sudo=_was_refused(node, keys.DMESG))}
    for device in _hca_devices(node) + _gpu_devices(node):
        reads += [f"{keys.PCI_DEVICES}/{pci}/{name}" for pci in device.path for name in _AER_FILES]
    if node.expect.gpus:
        run[keys.NVIDIA_SMI] = Command(nvidia_smi.ARGV, _SLOW_TOOL_S)
    for port in node.ports:
        run |= _mlxlink(port)
    return Batch(reads=_unique(reads), run=run)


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
        names = ["lid", "sm_lid", "gids/0", *(["pkeys/*"] if port.pkey else [])]
    else:
        # These cannot be read for an unused slot, whereas `gids/*` would give hundreds of zeros.
        names = ["gid_attrs/types/*", "gid_attrs/ndevs/*"]
    of_port = (f"ports/{port.number}/{name}" for name in names)
    return [*_changing_files(port), *(f"{_device(port)}/{name}" for name in (*_HCA_FILES, *of_port))]


def _network_commands(spec: NodeSpec) -> dict[str, Command]:
    run = {keys.INTERFACES: Command(ip.ADDR_ARGV), keys.DEVINFO: Command(ibv_devinfo.ARGV)}
    for usual, _ in (mlxconfig.PROGRAMS, mlxlink.PROGRAMS):
        run[keys.installed(usual)] = Command((usual, "--version"))
    if any(port.link_layer == "ethernet" for port in spec.rails):
        run[keys.RULES] = Command(ip.RULE_ARGV)
        run[keys.ROUTES] = Command(ip_settings.routes_argv(4))
        run[keys.LLDPD] = Command(lldpd.ARGV)
    return run


def _gpu_commands(spec: NodeSpec) -> dict[str, Command]:
    queries = {
        keys.NVIDIA_SMI: nvidia_smi.ARGV,
        keys.GPU_PROCESSES: nvidia_smi.PROCESSES_ARGV,
        keys.TOPOLOGY: topology.ARGV,
    }
    if spec.expect.nvlinks:
        queries[keys.NVLINK] = nvidia_smi.NVLINK_ARGV
    run = {key: Command(argv, _SLOW_TOOL_S) for key, argv in queries.items()}
    run[keys.LIBRARIES] = Command(versions.LIBRARIES_ARGV)
    if has_fabric_manager(spec.expect):
        run[keys.FABRIC_MANAGER_STATE] = Command(systemctl.state_argv("nvidia-fabricmanager"))
        run[keys.FABRIC_MANAGER_VERSION] = Command(versions.FABRIC_MANAGER_ARGV)
    return run


def _functions_of_active_cards(node: Node) -> list[str]:
    """Only its product data tells the NVSwitches' bridge from a stray card, and only on some functions."""
    active = [label.partition(":")[0] for label in node.undeclared_active_ports]
    slots = {pci.rpartition(".")[0] for hca in active for pci in node.pcie_path_of(hca)[-1:]}
    hcas = node.evidence.links_in(keys.RDMA_DEVICES)
    return [pci for hca in hcas for pci in node.pcie_path_of(hca)[-1:] if pci.rpartition(".")[0] in slots]


def _nccl_banner(library: str) -> dict[str, Command]:
    if versions.names_nccl_version(library):
        return {}
    return {keys.NCCL_BANNER: Command(versions.nccl_banner_argv(library), _SLOW_TOOL_S)}


def _hca_devices(node: Node) -> list[PciDevice]:
    return [device for port in node.ports if port.pci for device in port.functions]


def _gpu_devices(node: Node) -> list[PciDevice]:
    if not node.expect.gpus:
        return []
    return [device for gpu in if_known(lambda: node.nvidia.answering) or () if (device := _pci_device(gpu))]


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
    return Command(argv, _SLOW_TOOL_S, sudo=True, queue=device.card)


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
        run |= {keys.qos(name): Command(mlnx_qos.argv(name), sudo=True) for name in names}
    if not ((of_lldpd := node.evidence.attempt(keys.LLDPD)) and of_lldpd.ok):
        run |= {keys.lldpad(name): Command(lldpad.argv(name), sudo=True) for name in names}
    return run
