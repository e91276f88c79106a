"""Every program that a simulated node has, by name."""

from railcheck.simulator.commands import (
    bug_report,
    burn,
    dcgmi,
    ethtool,
    infiniband,
    ip,
    kubectl,
    lldp,
    mellanox,
    mpirun,
    nvbandwidth,
    nvidia_smi,
    parallel,
    perftest,
    ping,
    platform,
    services,
    shell,
    slurm,
    system,
    verbs,
)
from railcheck.simulator.commands.call import Emulator
from railcheck.simulator.model.node import Node

EVERYWHERE: dict[str, Emulator] = {
    "env": shell.wrapper,
    "hostname": shell.hostname,
    "id": system.user_id,
    "ip": ip.ip,
    "kubectl": kubectl.kubectl,
    "mpirun": mpirun.emulate,
    "sh": shell.wrapper,
    "sinfo": slurm.sinfo,
    "sleep": kubectl.sleep,
    "squeue": slurm.squeue,
    "srun": slurm.srun,
    "ssh": shell.ssh,
    "true": shell.true,
}
"""On the controller and the login node too."""

ON_COMPUTE_NODES: dict[str, Emulator] = {
    **dict.fromkeys(perftest.TOOLS, perftest.emulate),
    "chronyc": system.chronyc,
    "dcgmi": dcgmi.dcgmi,
    "dmesg": system.dmesg,
    "dmidecode": platform.dmidecode,
    "ethtool": ethtool.statistics,
    "ibnetdiscover": infiniband.ibnetdiscover,
    "ibqueryerrors": infiniband.ibqueryerrors,
    "ibv_devinfo": verbs.ibv_devinfo,
    "ipmitool": platform.ipmitool,
    "journalctl": system.journalctl,
    "ldconfig": system.ldconfig,
    "lldpcli": lldp.lldpcli,
    "lldpctl": lldp.lldpctl,
    "lldptool": lldp.lldptool,
    "lscpu": platform.lscpu,
    "lspci": platform.lspci,
    "mlnx_qos": mellanox.mlnx_qos,
    "mlxconfig": mellanox.mlxconfig,
    "mlxlink": mellanox.mlxlink,
    "modprobe": services.modprobe,
    "mstconfig": mellanox.mlxconfig,
    "mstlink": mellanox.mlxlink,
    "nv-fabricmanager": system.nv_fabricmanager,
    bug_report.PROGRAM: bug_report.emulate,
    "nvbandwidth": nvbandwidth.emulate,
    "nvidia-smi": nvidia_smi.emulate,
    "ofed_info": system.ofed_info,
    "ping": ping.ping,
    "printenv": system.printenv,
    "python3": burn.emulate,
    "sysctl": services.sysctl,
    "systemctl": services.systemctl,
    "systemd-detect-virt": system.detect_virt,
    "timedatectl": system.timedatectl,
}


def find(node: Node, program: str) -> Emulator | None:
    # lldpd's two clients are one program.
    if program in node.missing_tools or (program == "lldpcli" and "lldpctl" in node.missing_tools):
        return None
    if program in EVERYWHERE or not node.compute:
        return EVERYWHERE.get(program)
    return ON_COMPUTE_NODES.get(program) or (
        parallel.run_alone if parallel.find_program(node, program) else None
    )
