"""`nvidia-smi -q`. Nodes take the forms of several drivers, whatever their own version."""

import re
from functools import cache

from railcheck.simulator import chance
from railcheck.simulator.commands.nvidia_query import active
from railcheck.simulator.model.gpu import Gpu
from railcheck.simulator.model.node import Node

_FORMS = (535, 570, 580, 610)
_DEPRECATED = "Requested functionality has been deprecated"

# The first and last form that has the line, and the line. A `!` stands where a hung GPU prints its error.
_GPU = """
535 610 GPU {gpu.bus_id}
535 610     Product Name : {gpu.name}
535 610     Product Brand :! NVIDIA
535 570     Display Mode : Enabled
580 610     Display Mode : {deprecated}
535 610     Persistence Mode : {persistence}
535 610     MIG Mode
535 610         Current :! {mig}
535 610         Pending :! {mig}
535 610     Serial Number : {gpu.serial}
535 610     GPU UUID : {gpu.uuid}
535 610     VBIOS Version : {gpu.vbios}
535 610     Board Part Number : 692-2G520-0200-000
535 610     GPU C2C Mode : {c2c}
535 610     Inforom Version
535 610         Image Version : {inforom}
535 570     GPU Reset Status
535 535         Reset Required : {reset_required}
535 535         Drain and Reset Recommended : No
570 570         Reset Required : {deprecated}
570 570         Drain and Reset Recommended : {deprecated}
570 610     GPU Recovery Action : {gpu.recovery_action}
535 610     PCI
535 610         Replays Since Reset :! {replays}
535 610         Replay Number Rollovers :! 0
535 610     Fan Speed : N/A
535 610     Clocks Event Reasons
535 610         Idle :! {idle}
535 610         SW Power Cap :! Not Active
535 610         HW Slowdown :! {throttled}
535 610             HW Thermal Slowdown :! {throttled}
535 610             HW Power Brake Slowdown :! Not Active
535 610         SW Thermal Slowdown :! Not Active
580 610     Clocks Event Reasons Counters
580 610         SW Power Capping :! 1843107 us
580 610         HW Thermal Slowdown :! 0 us
535 610     FB Memory Usage
535 610         Total : {memory}
535 610     Compute Mode : {gpu.compute_mode}
535 610     ECC Mode
535 610         Current :! {ecc}
535 610         Pending :! {ecc}
535 610     ECC Errors
535 610         Volatile
535 535             SRAM Uncorrectable :! {none}
570 610             SRAM Uncorrectable Parity :! {none}
570 610             SRAM Uncorrectable SEC-DED :! {none}
535 610             DRAM Correctable :! {corrected_now}
535 610             DRAM Uncorrectable :! {uncorrectable}
535 610         Aggregate
535 610             DRAM Correctable :! {corrected}
535 610             DRAM Uncorrectable :! {uncorrectable}
570 610             SRAM Threshold Exceeded :! No
580 610         Channel Repair Pending :! {channel_repair}
580 610         TPC Repair Pending :! No
580 610         Unrepairable Memory :! {unrepairable}
535 610     Retired Pages
535 610         Pending Page Blacklist : N/A
535 610     Remapped Rows
535 610         Uncorrectable Error :! 0
535 610         Pending :! {pending}
535 610         Remapping Failure Occurred :! {failed}
535 610         Bank Remap Availability Histogram
535 610             Max :! 2560 bank(s)
535 610             None :! 0 bank(s)
535 610     Temperature
535 610         GPU Current Temp :! {temperature} C
535 610     GPU Power Readings
535 610         Current Power Limit :! {gpu.power_limit_w:.2f} W
535 610         Default Power Limit :! {gpu.kind.watts:.2f} W
535 610     Module Power Readings
535 610         Current Power Limit : N/A
535 610         Default Power Limit : N/A
535 610     Fabric
535 610         State : {fabric[0]}
535 610         Status : {fabric[1]}
535 610         CliqueId : {clique[0]}
535 610         ClusterUUID : {clique[1]}
570 610         Health
580 610             Summary : {fabric[2]}
570 610             Bandwidth : {fabric[3]}
610 610             Partition Assigned : N/A
535 610     Processes{processes}
570 610     Capabilities
570 610         EGM : disabled
"""
_PROCESS = """
        Process ID                        : {}
            Name                          : {}"""
_ROWS = re.compile(r"(?<=\n    Remapped Rows)(?:\n     .*)+")


def report(node: Node, gpus: dict[int, Gpu], time: float) -> str:
    form, driver, cuda = _form(node), node.versions.driver, node.versions.cuda
    head = {"Driver Version": driver, "CUDA Version": cuda}
    if form >= 610:
        note = "{} [Deprecated; will be removed in CUDA 14.0. Use {} instead]"
        head = {
            "Driver Version": note.format(driver, "KMD Version"),
            "CUDA Version": note.format(cuda, "CUDA UMD Version"),
            "KMD Version": driver,
            "CUDA UMD Version": cuda,
        }
    head["Attached GPUs"] = str(sum(not gpu.hidden for gpu in node.fitted_gpus))
    text = "\n==============NVSMI LOG==============\n\n"
    text += "".join(f"{key:<{_width(form)}}: {value}\n" for key, value in head.items())
    return text + "".join(_gpu(node, gpu, form, time) for gpu in gpus.values())


def _form(node: Node) -> int:
    """Only a newer driver can tell of some states."""
    if any(gpu.repair or not gpu.fabric_healthy for gpu in node.gpus):
        return _FORMS[-1]
    return _FORMS[chance.bits(f"nvidia-smi of {node.name}", 2)]


def _width(form: int) -> int:
    return 42 if form < 580 else 55


@cache
def _template(form: int, error: str | None) -> str:
    lines = []
    for row in _GPU.strip().splitlines():
        if int(row[:3]) <= form <= int(row[4:7]):
            key, colon, value = row[8:].partition(" :")
            shown = error if error and value.startswith("!") else value.lstrip("! ")
            lines.append(f"{key:<{_width(form)}}: {shown}" if colon else key)
    return "\n".join(lines) + "\n\n"


def _gpu(node: Node, gpu: Gpu, form: int, time: float) -> str:
    counts = gpu.ecc and not gpu.mig
    text = _template(form, gpu.error).format(
        gpu=gpu,
        deprecated=_DEPRECATED,
        persistence=_enabled(gpu.persistent),
        mig=_enabled(gpu.mig),
        inforom="N/A" if gpu.inforom_corrupt else "G520.0200.00.05",
        reset_required=_yes(gpu.recovery_action != "None"),
        replays=gpu.replays_at(time),
        idle=active(not gpu.working(time)),
        throttled=active(gpu.throttled(time)),
        memory="Insufficient Permissions" if gpu.mig else f"{gpu.kind.memory_mib} MiB",
        ecc=_enabled(gpu.ecc),
        none=0 if counts else "N/A",
        temperature=gpu.idle_temperature_c + 40 * gpu.working(time),
        corrected_now=gpu.corrected_errors if counts else "N/A",
        corrected=chance.bits(f"corrected {gpu.identity}", 2) if gpu.ecc else "N/A",
        uncorrectable=gpu.uncorrectable_errors if counts else "N/A",
        channel_repair=_yes(gpu.repair == "channel"),
        unrepairable=_yes(gpu.repair == "impossible"),
        pending=_yes(gpu.remap_pending),
        failed=_yes(gpu.remap_failed),
        fabric=_fabric(node, gpu),
        clique=(node.clique, node.cluster_uuid) if _fabric(node, gpu)[0] == "Completed" else ("N/A", "N/A"),
        c2c=_enabled(node.is_grace),
        processes="".join(_PROCESS.format(*item) for item in gpu.processes.items()) or f"{': None':>35}",
    )
    return _ROWS.sub(f"{': N/A':>30}", text) if gpu.mig else text


def _yes(flag: bool) -> str:
    return "Yes" if flag else "No"


def _enabled(flag: bool) -> str:
    return "Enabled" if flag else "Disabled"


def _fabric(node: Node, gpu: Gpu) -> tuple[str, str, str, str]:
    if not node.nvswitch or not gpu.kind.registers_with_fabric:
        return "N/A", "N/A", "N/A", "N/A"
    if node.fabric_manager and not node.fabric_manager.running:
        return "In Progress", "N/A", "N/A", "N/A"
    health = ("Healthy", "Full") if gpu.fabric_healthy else ("Unhealthy", "Degraded")
    return "Completed", gpu.fabric_status, *health
