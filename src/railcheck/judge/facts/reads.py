"""The commands that the shipped facts come from. Their keys are in every run folder, so they never change."""

from functools import partial
from typing import Any

from railcheck.judge.facts.kernel import KernelLog
from railcheck.judge.facts.read import Read
from railcheck.tools import (
    clock,
    containers,
    dmidecode,
    ethtool,
    ibv_devinfo,
    imex,
    ip,
    ip_settings,
    kernel_log,
    lldpd,
    lscpu,
    memlock,
    mlnx_qos,
    nvidia_smi,
    ofed_info,
    perftest,
    systemctl,
    topology,
    versions,
)
from railcheck.tools import lldpad as lldptool
from railcheck.tools import lspci as pciutils
from railcheck.tools.neighbour import Neighbour

SLOW_TOOL_S = 120
"""Without persistence mode, each call of nvidia-smi first wakes every GPU."""

USER = Read(("id", "-un"), str.strip, key="id")
VIRTUALISATION = Read(("systemd-detect-virt", "--vm"), str, key="systemd-detect-virt")
HYPERVISOR_FLAG = Read(("grep", "-qw", "hypervisor", "/proc/cpuinfo"), str, key="hypervisor-flag")
DMESG = Read(kernel_log.ARGV, KernelLog, key="dmesg")
DMIDECODE = Read(dmidecode.ARGV, dmidecode.parse, sudo=True, any_exit=True, key="dmidecode")
DIMMS = Read(dmidecode.MEMORY_ARGV, dmidecode.parse_dimms, sudo=True, key="dmidecode-memory")
CPUS = Read(lscpu.ARGV, lscpu.parse, key="lscpu")
CHRONY = Read(clock.CHRONY_ARGV, clock.parse_chrony, timeout_s=10, key="chronyc")
SYSTEMD_CLOCK = Read(clock.SYSTEMD_ARGV, clock.parse_systemd, timeout_s=10, key="timedatectl")
OFED = Read(ofed_info.ARGV, ofed_info.parse, key="ofed_info")
MPI = Read(versions.MPI_ARGV, versions.parse_mpi, any_exit=True, key="mpirun")
PERFTEST_HELP = Read(
    perftest.HELP_ARGV, perftest.parse_flags, any_exit=True, in_image=True, key="perftest-help"
)
PERFTEST_VERSION = Read(
    perftest.VERSION_ARGV, perftest.parse_version, any_exit=True, in_image=True, key="perftest-version"
)
SLURMD_MEMLOCK = Read(
    memlock.SLURMD_LIMITS_ARGV, memlock.parse_limit_bytes, only=("slurm",), key="slurmd-limits"
)

INTERFACES = Read(ip.ADDR_ARGV, ip.parse_interfaces, only=("hcas",), key="ip-addr")
# It fails if any one device cannot be opened, and still lists the others.
DEVINFO = Read(ibv_devinfo.ARGV, ibv_devinfo.parse, only=("hcas",), any_exit=True, key="ibv_devinfo")
RULES = Read(ip.RULE_ARGV, ip.parse_source_rules, only=("ethernet",), key="ip-rule")
ROUTES = Read(
    ip_settings.routes_argv(4),
    partial(ip_settings.parse_routes, version=4),
    only=("ethernet",),
    key="ip-route:4",
)
LLDPD = Read(lldpd.ARGV, lldpd.parse, only=("ethernet",), key="lldpctl")

# It is run on every node, to know of GPUs that the inventory does not declare.
NVIDIA_SMI = Read(nvidia_smi.ARGV, nvidia_smi.parse, timeout_s=SLOW_TOOL_S, key="nvidia-smi")
GPU_PROCESSES = Read(
    nvidia_smi.PROCESSES_ARGV,
    nvidia_smi.parse_processes,
    only=("gpus",),
    timeout_s=SLOW_TOOL_S,
    key="nvidia-smi-apps",
)
TOPOLOGY = Read(
    topology.ARGV, topology.parse, only=("gpus",), timeout_s=SLOW_TOOL_S, any_exit=True, key="nvidia-smi-topo"
)
NVLINK = Read(
    nvidia_smi.NVLINK_ARGV,
    nvidia_smi.parse_nvlinks,
    only=("nvlinks",),
    timeout_s=SLOW_TOOL_S,
    any_exit=True,
    key="nvidia-smi-nvlink",
)
LIBRARIES = Read(
    versions.LIBRARIES_ARGV, versions.parse_nccl_path, only=("gpus",), in_image=True, key="ldconfig"
)
FABRIC_MANAGER_STATE = Read(
    systemctl.state_argv("nvidia-fabricmanager"),
    systemctl.parse_state,
    only=("fabric-manager",),
    any_exit=True,
    key="fabric-manager-state",
)
# Under GPU Operator it is no unit of systemd. The kernel cuts its name to 15 characters.
FABRIC_MANAGER_PROCESS = Read(
    ("pgrep", "-x", "nv-fabricmanage"), str, only=("fabric-manager",), key="fabric-manager-process"
)
FABRIC_MANAGER_VERSION = Read(
    versions.FABRIC_MANAGER_ARGV,
    versions.parse_fabric_manager,
    only=("fabric-manager",),
    any_exit=True,
    key="fabric-manager-version",
)
IMEX = Read(imex.ARGV, imex.parse, only=("nvlink-domain",), any_exit=True, key="imex")
IMEX_STATE = Read(
    systemctl.state_argv("nvidia-imex"),
    systemctl.parse_state,
    only=("nvlink-domain",),
    any_exit=True,
    key="imex-state",
)

CONTAINER_TRIAL = Read(("true",), str, only=("container",), in_image=True, key="container-trial")

OF_EACH_NODE: list[Read[Any]] = [value for value in globals().values() if isinstance(value, Read)]
"""All of the above. Those below are about something that only the node's first reply names."""


def lspci(pci: str) -> Read[dict[str, pciutils.Device]]:
    return Read(pciutils.argv(pci), pciutils.parse, sudo=True, queue="lspci", key=f"lspci:{pci}")


def qos(interface: str) -> Read[mlnx_qos.Qos]:
    # It fails at the first feature that the port lacks, after it has printed the others.
    return Read(
        mlnx_qos.argv(interface), mlnx_qos.parse, sudo=True, any_exit=True, key=f"mlnx_qos:{interface}"
    )


def lldpad(interface: str) -> Read[tuple[Neighbour, ...]]:
    parse = partial(lldptool.parse, interface=interface)
    return Read(lldptool.argv(interface), parse, sudo=True, key=f"lldptool:{interface}")


def statistics(interface: str) -> Read[dict[str, int]]:
    return Read(ethtool.statistics_argv(interface), ethtool.parse_statistics, key=f"ethtool:{interface}")


def image_digest(runtime: str, image: str, *, sudo: bool) -> Read[str]:
    return Read(
        containers.digest_argv(runtime, image), containers.parse_digest, sudo=sudo, key="image-digest"
    )


def nccl_banner(*libraries: str) -> Read[str]:
    argv = versions.nccl_banner_argv(*libraries)
    return Read(argv, versions.parse_nccl_banner, timeout_s=SLOW_TOOL_S, in_image=True, key="nccl-banner")
