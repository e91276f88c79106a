"""The whole tree of one node, at one moment."""

from railcheck.simulator import chance
from railcheck.simulator.files.pci import Devices
from railcheck.simulator.files.tree import Folder, Symlink, Tree, nest
from railcheck.simulator.model.interfaces import Interface, interfaces
from railcheck.simulator.model.node import Node

LIBRARY_FOLDER = "/usr/lib/x86_64-linux-gnu"
SERVER_MAKER, SERVER_MODEL = "Railcheck", "Simulated GPU Server"

_SYSCTL_DEFAULTS = {"arp_ignore": "0", "arp_announce": "0", "arp_filter": "0", "rp_filter": "0"}


def file_tree(node: Node, time: float) -> Tree:
    known = interfaces(node)
    return Tree(
        {
            "sys": lambda: _sys(node, known, time),
            "proc": lambda: _proc(node, known, time),
            "dev": lambda: {"infiniband": {f"uverbs{n}": None for n in range(len(node.hcas))}},
            "etc": {"hostname": node.hostname, "os-release": 'PRETTY_NAME="Ubuntu 22.04.4 LTS"\nID=ubuntu'},
            "usr": lambda: _usr(node),
            "lib": Symlink("/usr/lib"),
        }
    )


def kernel_command_line(node: Node) -> str:
    passthrough = " iommu=pt" if node.iommu_passthrough else ""
    return f"BOOT_IMAGE=/vmlinuz-{node.versions.kernel} root=/dev/md0 ro intel_iommu=on{passthrough}"


def _sys(node: Node, known: list[Interface], time: float) -> Folder:
    devices = node.tree.devices
    domain = "identity" if node.iommu_passthrough else "DMA-FQ"
    return {
        "devices": lambda: Devices(node, known, time).folder(),
        "bus": {"pci": {"devices": lambda: {device.bdf: Symlink(device.sysfs_path) for device in devices}}},
        "class": {
            "infiniband": lambda: {
                hca.name: Symlink(f"{hca.pci.sysfs_path}/infiniband/{hca.name}") for hca in node.hcas
            },
            "net": lambda: {interface.name: Symlink(interface.sysfs_path) for interface in known},
            "nvme": lambda: {f"nvme{n}": {"transport": "pcie"} for n in range(node.server.nvmes)},
            "iommu": {"dmar0": {}},
            "dmi": {"id": _dmi(node)},
        },
        "module": lambda: {name: _module(node, name) for name in sorted(node.modules)},
        "kernel": {"iommu_groups": lambda: {str(group): {"type": domain} for group in range(len(devices))}},
    }


def _dmi(node: Node) -> Folder:
    maker, model = (
        ("QEMU", "Standard PC (Q35 + ICH9, 2009)") if node.virtual else (SERVER_MAKER, SERVER_MODEL)
    )
    return {
        "sys_vendor": maker,
        "product_name": model,
        "product_serial": None,
        "bios_version": node.server.bios,
    }


def _module(node: Node, name: str) -> Folder:
    folder: Folder = {"initstate": "live"}
    if name.startswith("nvidia"):
        folder["version"] = node.versions.driver
    elif name == "mlx5_core" and node.versions.ofed:
        folder["version"] = node.versions.ofed
    return folder


def _proc(node: Node, known: list[Interface], time: float) -> Folder:
    uptime_s = time - node.booted
    memlock = "unlimited" if node.memlock_kb is None else str(node.memlock_kb * 1024)
    folder = nest(
        {
            "uptime": f"{uptime_s:.2f} {uptime_s * 110:.2f}",
            "meminfo": f"MemTotal:       {_usable_kb(node)} kB\nMemFree:        {_usable_kb(node) // 2} kB",
            "cmdline": kernel_command_line(node),
            "cpuinfo": f"processor\t: 0\nflags\t\t: fpu sse2 avx2{' hypervisor' * node.virtual}",
            "modules": "\n".join(
                f"{name} 16384 0 - Live 0x0000000000000000" for name in sorted(node.modules)
            ),
            "self/limits": f"{'Limit':<26}{'Soft Limit':<21}{'Hard Limit':<21}Units\n"
            f"{'Max locked memory':<26}{memlock:<21}{memlock:<21}bytes",
            "sys/kernel/osrelease": node.versions.kernel,
            "sys/kernel/hostname": node.hostname,
            "sys/kernel/random/boot_id": node.boot_id,
            "sys/net/ipv4/conf": lambda: _ipv4_settings(node, known),
        }
    )
    if "nvidia" in node.modules:
        flavour = "Open Kernel Module for x86_64" if node.open_driver else "x86_64 Kernel Module"
        version = f"NVRM version: NVIDIA UNIX {flavour}  {node.versions.driver}  Release Build"
        gpus: Folder = {gpu.pci.bdf: {} for gpu in node.fitted_gpus}
        folder["driver"] = {"nvidia": {"version": f"{version}\nGCC version:  gcc 11.4.0", "gpus": gpus}}
    return folder


def _usable_kb(node: Node) -> int:
    """The kernel keeps 1.6% to describe the rest, and the firmware a little that differs by node."""
    return int(node.server.dimms * node.server.dimm_gib * 2**20 * 0.984) - chance.bits(
        f"memory {node.name}", 12
    )


def _ipv4_settings(node: Node, known: list[Interface]) -> Folder:
    return {
        scope: {
            name: node.sysctl.get(f"net.ipv4.conf.{scope}.{name}", default)
            for name, default in _SYSCTL_DEFAULTS.items()
        }
        for scope in ("all", "default", *(interface.name for interface in known))
    }


def _usr(node: Node) -> Folder:
    if not node.fitted_gpus:
        return {"lib": {}}
    library = f"libnccl.so.{node.versions.nccl}"
    libraries: Folder = {library: None, "libnccl.so.2": Symlink(f"{LIBRARY_FOLDER}/{library}")}
    return nest({LIBRARY_FOLDER.removeprefix("/usr"): libraries})
