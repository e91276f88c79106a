"""Where the tools come from, for a node that lacks one."""

_TOOLS = {
    "perftest": ("ib_write_bw", "ib_read_bw", "ib_write_lat"),
    "infiniband-diags": ("ibnetdiscover", "ibqueryerrors"),
    "ibverbs-utils (libibverbs-utils on RHEL)": ("ibv_devinfo",),
    "mstflint or MFT": ("mlxconfig or mstconfig", "mlxlink or mstlink"),
    "mlnx-tools": ("mlnx_qos",),
    "pciutils": ("lspci",),
    "iproute2": ("ip",),
    "iputils-ping (iputils on RHEL)": ("ping",),
    "lldpd": ("lldpctl", "lldptool"),
    "datacenter-gpu-manager": ("dcgmi",),
    "Open MPI": ("mpirun",),
}
PACKAGES = {tool: package for package, tools in _TOOLS.items() for tool in tools}

WITHOUT_MPI = "set `nccl.launcher: direct`, which needs neither MPI nor nccl-tests"


def way_to_get(tool: str) -> str:
    package = PACKAGES.get(tool)
    if package == "perftest":
        return "install perftest, run it from an image under `container`"
    if package == "Open MPI":
        return f"install Open MPI, {WITHOUT_MPI}"
    return f"install {package or 'it'}"
