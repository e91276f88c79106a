"""Where evidence lies in a node's record: the paths of files, and the keys of commands that are no `Read`."""

RDMA_DEVICES = "/sys/class/infiniband"
PCI_DEVICES = "/sys/bus/pci/devices"
NETDEVS = "/sys/class/net"
NVME_CONTROLLERS = "/sys/class/nvme"
IPV4_SETTINGS = "/proc/sys/net/ipv4/conf"
DRIVER_GPUS = "/proc/driver/nvidia/gpus"
LOADED_MODULES = "/sys/module"

BOOT_ID = "/proc/sys/kernel/random/boot_id"
HOSTNAME = "/proc/sys/kernel/hostname"
KERNEL_RELEASE = "/proc/sys/kernel/osrelease"
KERNEL_COMMAND_LINE = "/proc/cmdline"
MODULES = "/proc/modules"
OS_RELEASE = "/etc/os-release"
VENDOR = "/sys/class/dmi/id/sys_vendor"
PRODUCT = "/sys/class/dmi/id/product_name"
BIOS = "/sys/class/dmi/id/bios_version"
PEERMEM = ("/sys/module/nvidia_peermem/version", "/sys/kernel/mm/memory_peers/nv_mem/version")

SLURM_JOBS = "slurm-jobs"
TAKEN = "taken"
"""Under --idle: the scheduler's answer, once it shows that the node is no longer free."""
IMAGE_PULL = "image-pull"
POD_STATE = "pod-state"
DCGM = "dcgmi"
IB_FABRIC = "ib-fabric"
SWITCH_COUNTERS = "switch-counters"
PREVIOUS_BOOT = "previous-boot-kernel-log"
BMC_EVENTS = "bmc-event-log"
BUG_REPORT = "nvidia-bug-report"


def as_root(key: str) -> str:
    """A second try, of a command that needs root on some systems only."""
    return f"{key}:root"


def installed(program: str) -> str:
    return f"installed:{program}"


def mlxconfig(card: str) -> str:
    return f"mlxconfig:{card}"


def mlxlink(label: str, member: str = "") -> str:
    """`member` is another interface of the port's bond."""
    return f"mlxlink:{label}:{member}" if member else f"mlxlink:{label}"


def mlxlink_pcie(card: str) -> str:
    return f"mlxlink-pcie:{card}"


def ping(label: str, peer: str, *, full_size: bool) -> str:
    return f"ping:{label}:{peer}:{'full' if full_size else 'small'}"


def ib_fabric(rail: int) -> str:
    """A sweep from the node's port on this rail."""
    return f"{IB_FABRIC}:{rail}"


def switch_counters(rail: int) -> str:
    return f"{SWITCH_COUNTERS}:{rail}"
