"""Every program that a simulated node has, by name."""

from railcheck.simulator.commands import (
    bug_report,
    dcgmi,
    infiniband,
    ip,
    kubectl,
    lldp,
    mellanox,
    mpirun,
    nvidia_smi,
    parallel,
    perftest,
    platform,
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
    "sleep": kubectl.sleep,
    "squeue": slurm.squeue,
    "srun": slurm.srun,
    "ssh": shell.ssh,
    "true": shell.true,
}
"""On the controller and the login node too."""

ON_COMPUTE_NODES: dict[str, Emulator] = {
    **dict.fromkeys(perftest.TOOLS, perftest.emulate),
    "dcgmi": dcgmi.dcgmi,
    "dmesg": system.dmesg,
    "dmidecode": platform.dmidecode,
    "iblinkinfo": infiniband.iblinkinfo,
    "ibnetdiscover": infiniband.ibnetdiscover,
    "ibv_devinfo": verbs.ibv_devinfo,
    "ipmitool": platform.ipmitool,
    "journalctl": system.journalctl,
    "ldconfig": system.ldconfig,
    "lldpctl": lldp.lldpctl,
    "lldptool": lldp.lldptool,
    "lspci": platform.lspci,
    "mlnx_qos": mellanox.mlnx_qos,
    "mlxconfig": mellanox.mlxconfig,
    "mlxlink": mellanox.mlxlink,
    "mstconfig": mellanox.mlxconfig,
    "mstlink": mellanox.mlxlink,
    "nv-fabricmanager": system.nv_fabricmanager,
    bug_report.PROGRAM: bug_report.emulate,
    "nvidia-smi": nvidia_smi.emulate,
    "ofed_info": system.ofed_info,
    "ping": ip.ping,
    "systemctl": system.systemctl,
    "systemd-detect-virt": system.detect_virt,
}


def find(node: Node, program: str) -> Emulator | None:
    if program in node.missing_tools:
        return None
    if program in EVERYWHERE or not node.compute:
        return EVERYWHERE.get(program)
    return ON_COMPUTE_NODES.get(program) or (
        parallel.run_alone if parallel.find_program(node, program) else None
    )
