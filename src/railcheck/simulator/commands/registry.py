"""Every program that a simulated node has, by name."""

from railcheck.simulator.commands import (
    bug_report,
    burn,
    containers,
    dcgmi,
    ethtool,
    imex,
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
    ranks,
    services,
    shell,
    slurm,
    system,
    verbs,
)
from railcheck.simulator.commands.call import Call, Emulator, Later, Result


def _python(call: Call) -> Result | Later:
    return ranks.emulate(call) if "class Communicator" in call.stdin else burn.emulate(call)


EVERYWHERE: dict[str, Emulator] = {
    "env": shell.wrapper,
    "hostname": shell.hostname,
    "id": system.user_id,
    "ip": ip.ip,
    "kubectl": kubectl.kubectl,
    "mpirun": mpirun.emulate,
    "salloc": slurm.salloc,
    "scancel": slurm.scancel,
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
    "apptainer": containers.apptainer,
    "docker": containers.engine,
    "enroot": containers.enroot,
    "podman": containers.engine,
    "grep": system.grep,
    "pgrep": system.pgrep,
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
    "nvidia-imex-ctl": imex.control,
    "nvidia-smi": nvidia_smi.emulate,
    "ofed_info": system.ofed_info,
    "ping": ping.ping,
    "printenv": system.printenv,
    "python3": _python,
    "sysctl": services.sysctl,
    "systemctl": services.systemctl,
    "systemd-detect-virt": system.detect_virt,
    "timedatectl": system.timedatectl,
}


def find(call: Call) -> Emulator | None:
    program = call.program
    # lldpd's two clients are one program.
    if program in call.lacking or (program == "lldpcli" and "lldpctl" in call.lacking):
        return None
    if program in EVERYWHERE or not call.node.compute:
        return EVERYWHERE.get(program)
    return ON_COMPUTE_NODES.get(program) or (
        parallel.run_alone if parallel.find_program(call.node, program, call.lacking) else None
    )
