"""`nvidia-smi topo -m` and `nvidia-smi nvlink -s`."""

from railcheck.simulator import chance
from railcheck.simulator.model.gpu import Gpu
from railcheck.simulator.model.node import Node
from railcheck.simulator.model.pcie import distance

_LEGEND = "\nLegend:\n\n  X    = Self\n  NV#  = Connection traversing a bonded set of # NVLinks\n"


def title(index: int, gpu: Gpu) -> str:
    return f"GPU {index}: {gpu.name} (UUID: {gpu.uuid})\n"


def nvlinks(node: Node, gpus: dict[int, Gpu], time: float) -> str:
    text, links_sleep = "", chance.bits(f"NVLinks of {node.name}", 1)
    for index, gpu in gpus.items():
        text += title(index, gpu)
        if gpu.mig:
            text += "Nvlink queries are not supported for Devices in MIG mode\n"
        elif gpu.error:
            text += f"NVML: Unable to retrieve NVLink information: {gpu.error}\n"
        else:
            up = " in Sleep state" if links_sleep and not gpu.working(time) else f": {gpu.kind.link_gbs} GB/s"
            for link in range(gpu.nvlinks):
                text += f"\t Link {link}{': <inactive>' if link < gpu.nvlinks_down else up}\n"
    return text


def matrix(node: Node, by_index: dict[int, Gpu]) -> str:
    gpus, hcas = list(by_index.values()), node.hcas
    labels = [f"GPU{n}" for n in by_index] + [f"NIC{n}" for n in range(len(hcas))]
    devices = [gpu.pci for gpu in gpus] + [hca.pci for hca in hcas]
    lines = ["\t\x1b[4m" + "\t".join([*labels, "CPU Affinity", "NUMA Affinity", "GPU NUMA ID"]) + "\x1b[0m"]
    for row, device in enumerate(devices):
        cells = ["PHB" if node.virtual else distance(device, other) for other in devices]
        if row < len(gpus):
            for column in range(len(gpus)):
                if count := _nvlinks_between(node, gpus, row, column):
                    cells[column] = f"NV{count}"
            cells += [device.cpu_list, str(device.numa), "", "N/A"]
        cells[row] = " X "
        lines.append("\t".join([labels[row], *cells]))
    names = "".join(f"  NIC{n}: {hca.name}\n" for n, hca in enumerate(hcas))
    return "\n".join(lines) + "\n" + _LEGEND + (f"\nNIC Legend:\n\n{names}\n" if hcas else "")


def _nvlinks_between(node: Node, gpus: list[Gpu], one: int, other: int) -> int:
    if any(gpu.mig or gpu.error for gpu in (gpus[one], gpus[other])) or (
        not node.nvswitch and one // 2 != other // 2
    ):
        return 0
    return min(gpus[one].nvlinks - gpus[one].nvlinks_down, gpus[other].nvlinks - gpus[other].nvlinks_down)
