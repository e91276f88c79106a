"""`nvidia-smi -q`."""

from railcheck.simulator.commands.nvidia_query import active
from railcheck.simulator.model.gpu import Gpu
from railcheck.simulator.model.node import Node

_GPU = """
GPU {gpu.bus_id}
    Product Name                          : {gpu.name}
    Persistence Mode                      : Enabled
    Serial Number                         : {gpu.serial}
    GPU UUID                              : {gpu.uuid}
    VBIOS Version                         : {gpu.vbios}
    Board Part Number                     : 692-2G520-0200-000
    PCI
        Replays Since Reset               : {replays}
    Clocks Event Reasons
        HW Slowdown                       : {throttled}
            HW Thermal Slowdown           : {throttled}
            HW Power Brake Slowdown       : Not Active
    FB Memory Usage
        Total                             : {gpu.kind.memory_mib} MiB
    ECC Mode
        Current                           : Enabled
    ECC Errors
        Volatile
            SRAM Uncorrectable Parity     : 0
            DRAM Uncorrectable            : {gpu.uncorrectable_errors}
        Aggregate
            SRAM Uncorrectable Parity     : 0
            DRAM Uncorrectable            : {gpu.uncorrectable_errors}
            SRAM Threshold Exceeded       : No
    Remapped Rows
        Pending                           : {pending}
        Remapping Failure Occurred        : {failed}
    Fabric
        State                             : {fabric[0]}
        Status                            : {fabric[1]}
    Processes{processes}
"""
_PROCESS = """
        Process ID                        : {}
            Name                          : {}"""


def report(node: Node, gpus: dict[int, Gpu], time: float) -> str:
    head = (
        "\n==============NVSMI LOG==============\n\n"
        f"{'Driver Version':<42}: {node.versions.driver}\n{'CUDA Version':<42}: {node.versions.cuda}\n\n"
        f"{'Attached GPUs':<42}: {len(node.gpus)}"
    )
    return head + "".join(
        _GPU.format(
            gpu=gpu,
            replays=gpu.replays_at(time),
            throttled=active(gpu.throttled(time)),
            pending="Yes" if gpu.remap_pending else "No",
            failed="Yes" if gpu.remap_failed else "No",
            fabric=_fabric(node, gpu),
            processes="".join(_PROCESS.format(*item) for item in gpu.processes.items()) or f"{': None':>35}",
        )
        for gpu in gpus.values()
    )


def _fabric(node: Node, gpu: Gpu) -> tuple[str, str]:
    if not node.nvswitch or not gpu.kind.registers_with_fabric:
        return "N/A", "N/A"
    if node.fabric_manager and not node.fabric_manager.running:
        return "In Progress", "N/A"
    return "Completed", gpu.fabric_status
