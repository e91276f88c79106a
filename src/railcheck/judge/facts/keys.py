"""Where each piece of evidence lies in a node's record. `measure` and the views agree through these."""

RDMA_DEVICES = "/sys/class/infiniband"
PCI_DEVICES = "/sys/bus/pci/devices"
NETDEVS = "/sys/class/net"
IPV4_SETTINGS = "/proc/sys/net/ipv4/conf"
DRIVER_GPUS = "/proc/driver/nvidia/gpus"
LOADED_MODULES = "/sys/module"

BOOT_ID = "/proc/sys/kernel/random/boot_id"
HOSTNAME = "/proc/sys/kernel/hostname"
KERNEL_RELEASE = "/proc/sys/kernel/osrelease"
KERNEL_COMMAND_LINE = "/proc/cmdline"
MODULES = "/proc/modules"
VENDOR = "/sys/class/dmi/id/sys_vendor"
PRODUCT = "/sys/class/dmi/id/product_name"
PEERMEM = ("/sys/module/nvidia_peermem/version", "/sys/kernel/mm/memory_peers/nv_mem/version")

USER = "id"
VIRTUALISATION = "systemd-detect-virt"
HYPERVISOR_FLAG = "hypervisor-flag"
DMESG = "dmesg"
DMIDECODE = "dmidecode"
INTERFACES = "ip-addr"
RULES = "ip-rule"
ROUTES = "ip-route:4"
DEVINFO = "ibv_devinfo"
LLDPD = "lldpctl"
OFED = "ofed_info"
MPI = "mpirun"
LIBRARIES = "ldconfig"
NCCL_BANNER = "nccl-banner"
PERFTEST_HELP = "perftest-help"
PERFTEST_VERSION = "perftest-version"
NVIDIA_SMI = "nvidia-smi"
NVLINK = "nvidia-smi-nvlink"
TOPOLOGY = "nvidia-smi-topo"
GPU_PROCESSES = "nvidia-smi-apps"
FABRIC_MANAGER_STATE = "fabric-manager-state"
FABRIC_MANAGER_VERSION = "fabric-manager-version"
SLURM_JOBS = "slurm-jobs"
DCGM = "dcgmi"
IB_FABRIC = "ib-fabric"
PREVIOUS_BOOT = "previous-boot-kernel-log"
BMC_EVENTS = "bmc-event-log"
BUG_REPORT = "nvidia-bug-report"


def as_root(key: str) -> str:
    """A second try, of a command that needs root on some systems only."""
    return f"{key}:root"


def installed(program: str) -> str:
    return f"installed:{program}"


def lspci(pci: str) -> str:
    return f"lspci:{pci}"


def mlxconfig(card: str) -> str:
    return f"mlxconfig:{card}"


def mlxlink(label: str, member: str = "") -> str:
    """`member` is another interface of the port's bond."""
    return f"mlxlink:{label}:{member}" if member else f"mlxlink:{label}"


def mlxlink_pcie(card: str) -> str:
    return f"mlxlink-pcie:{card}"


def qos(interface: str) -> str:
    return f"mlnx_qos:{interface}"


def lldpad(interface: str) -> str:
    return f"lldptool:{interface}"


def ping(label: str, peer: str, *, full_size: bool) -> str:
    return f"ping:{label}:{peer}:{'full' if full_size else 'small'}"


def ib_fabric(rail: int) -> str:
    return f"{IB_FABRIC}:{rail}"
