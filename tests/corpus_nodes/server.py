"""One whole HGX H100 server on InfiniBand, put together from the corpus. Every edit is in this file.

Edits for health, where a capture shows a fault:
- nvidia-smi -q has the power brake on, on all GPUs. It is turned off.
- sysfs has `excessive_buffer_overrun_errors` stuck at 15 on all ports, and `link_downed` at 255 on one.
  They are cleared.

Edits to join captures that come from different machines:
- nvidia-smi topo: the NICs get the names that they have in sysfs.
- nvidia-smi nvlink: one H200's links are repeated for each GPU.
- nvidia-smi --query-gpu: one H200's row is repeated, with each GPU's index and address.
- ibv_devinfo: one port is repeated for each HCA, as InfiniBand.
- mlxconfig: the rows of one excerpt get the head of another, and the link type is InfiniBand.
- lspci: addresses get their domain, as with -D.
- dmesg: the time stamps become seconds, as plain dmesg prints them, and the Xids move to one of these GPUs.
- perftest: the MTU is 4096, and one row is kept. `replay.py` fills in the device, the size and the two ends.
- nccl-tests: `replay.py` keeps the ranks and sizes of the job. NCCL's log comes from an A100 job: it gets
  these HCAs, and the `/GDRDMA` that the job lacked.
- No benchmark was captured on this hardware at this size, so the figures are multiplied by `SPEED_UPS`.

Written here, as no capture has it: `WRITTEN_ANSWERS`, `WRITTEN_FILES`, zeros for the AER counters, and the
rest of sysfs. Its PCI tree and link speeds are those of the lspci capture, and its GUIDs and LIDs are
those of real ports in the ibnetdiscover capture.
"""

import json
import os
import re
from dataclasses import dataclass, field

from support.node_samples import corpus
from support.shared import CHECKOUT

RAILS = [f"mlx5_{number}" for number in (0, 1, 4, 5, 6, 7, 8, 9)]
MANAGEMENT_HCA = "mlx5_bond_0"
DRIVER = "535.161.08"

SPEED_UPS = {
    "ib_write_bw": 4,  # From a link of 100 Gb/s.
    "ib_read_bw": 3.6,  # From a DGX Spark.
    "gpudirect": 2.1,  # From a link of 200 Gb/s.
    "ring": 1.15,  # Ten nodes gave 314 GB/s at 4 GiB, 2% under the limit for two.
    "alltoall": 1.7,  # Of two nodes' data, less leaves the node than of ten's.
    "alone": 1.5,  # NVLink alone.
}

_NO_PCIE_ERRORS = dict.fromkeys(("RX Errors", "TX Errors", "CRC Error dllp", "CRC Error tlp"), "0")
WRITTEN_ANSWERS = {
    "systemctl is-active nvidia-fabricmanager": "active\n",
    "nv-fabricmanager --version": f"Fabric Manager version is : {DRIVER}\n",
    "mpirun --version": "mpirun (Open MPI) 4.1.7\n\nReport bugs to http://www.open-mpi.org/community/help/\n",
    "ib_write_bw --version": "Version: 6.23\n",
    "mlxlink --version": "mlxlink, mft 4.34.1-10\n",
    "mlxconfig --version": "mlxconfig, mft 4.34.1-10\n",
    "mlxlink-pcie": json.dumps(
        {
            "result": {"output": {"Management PCIe Performance Counters Info": _NO_PCIE_ERRORS}},
            "status": {"code": 0, "message": "success"},
        }
    ),
    "compute-apps": "pid, process_name, used_gpu_memory [MiB]\n",
}
WRITTEN_FILES = {
    "proc/cpuinfo": "processor\t: 0\nflags\t\t: fpu sse2 avx2\n",
    "proc/uptime": "200000.00 44000000.00\n",
    "proc/driver/nvidia/version": f"NVRM version: NVIDIA UNIX x86_64 Kernel Module  {DRIVER}  Tue Mar 5\n",
    "sys/class/dmi/id/sys_vendor": "Dell Inc.\n",
    "sys/class/dmi/id/product_name": "PowerEdge XE9680\n",
    **{f"sys/module/{name}/version": "1\n" for name in ("ib_core", "ib_uverbs", "mlx5_ib", "nvidia_peermem")},
    "opt/nccl-tests/build/all_reduce_perf": "",
}

_VENDORS = {"NVIDIA": "0x10de", "Mellanox": "0x15b3"}
_CLASSES = {"3D controller": "0x030200", "Bridge": "0x068000", "PCI bridge": "0x060400"}
_AER_TOTALS = {"correctable": "COR", "nonfatal": "NONFATAL", "fatal": "FATAL"}


@dataclass
class Server:
    files: dict[str, str] = field(default_factory=dict)
    """By path below the root."""
    links: dict[str, str] = field(default_factory=dict)
    answers: dict[str, str] = field(default_factory=dict)
    """By command line, or by a name that `cluster.TOOLS` gives it."""


def edited(text, pattern, replacement):
    """Fails when the capture has nothing to edit, so that the list above stays true."""
    result, count = re.subn(pattern, replacement, text, flags=re.MULTILINE)
    assert count, pattern
    return result


def gpu_buses():
    return re.findall(r"(?m)^GPU (\S+)$", corpus("nvidia-smi-query/q-535-8x-h100.txt"))


def hca_addresses():
    """The rails are the ConnectX-7 cards, in the order of the bus."""
    cards = re.findall(r"(?m)^(\S+) .*ConnectX-7", corpus("lspci/h100-all-mellanox.txt"))
    return {
        **dict(zip(RAILS, (f"0000:{card}" for card in cards), strict=True)),
        MANAGEMENT_HCA: "0000:1b:00.0",
    }


def build(number):
    """Servers differ in their ports on the fabric."""
    server = Server(dict(WRITTEN_FILES), answers=WRITTEN_ANSWERS | _gpus() | _hca_tools() | _benchmarks())
    _add_hcas(server, _add_pci_tree(server), number)
    server.answers |= {
        "dmidecode": corpus("dmidecode/slots-dell-dss7500-excerpt.txt"),
        "ofed_info -s": corpus("ofed_info/ofed-internal-5.0.txt"),
        "dmesg": _kernel_log(),
    }
    return server


def _add_pci_tree(server):
    """Gives each device's folder by its address."""
    folders, bridges = {}, {}
    for record in corpus("lspci/h100-whole-server.txt").strip().split("\n\n"):
        short, kind, maker = re.match(r"(\S+) ([^:]+): (\S+)", record).groups()
        address, bus = f"0000:{short}", short[:2]
        folder = folders[address] = f"{bridges.get(bus, f'sys/devices/pci0000:{bus}')}/{address}"
        if below := re.search(r"secondary=(\w+)", record):
            bridges[below[1]] = folder
        server.links[f"sys/bus/pci/devices/{address}"] = folder
        server.answers[f"lspci -D -vvv -s {address}"] = f"0000:{record}\n\n"
        files = {"vendor": _VENDORS.get(maker, "0xffff"), "class": _CLASSES.get(kind, "0xff0000")}
        for which, register in (("max", "LnkCap"), ("current", "LnkSta")):
            if link := re.search(rf"{register}:.*Speed ([\d.]+)GT/s.*Width x(\d+)", record):
                files |= {
                    f"{which}_link_speed": f"{float(link[1])} GT/s PCIe",
                    f"{which}_link_width": link[2],
                }
        if "Advanced Error Reporting" in record:
            files |= {f"aer_dev_{name}": f"TOTAL_ERR_{total} 0" for name, total in _AER_TOTALS.items()}
        server.files |= {f"{folder}/{name}": f"{text}\n" for name, text in files.items()}
    return folders


def _add_hcas(server, pci_folders, number):
    folders = {}
    for hca, address in hca_addresses().items():
        device = pci_folders[address]
        folder = folders[hca] = f"{device}/infiniband/{hca}"
        server.links |= {f"sys/class/infiniband/{hca}": folder, f"{folder}/device": device}
        server.files[f"{device}/local_cpulist"] = ",".join(map(str, os.sched_getaffinity(0))) + "\n"
    server.files[f"{folders[MANAGEMENT_HCA]}/../../net/eth0/operstate"] = "up\n"
    stuck = {("excessive_buffer_overrun_errors", "15"), ("link_downed", "255")}
    for path, text in json.loads(corpus("sysfs/class-infiniband-h100.json")).items():
        hca, _, name = path.partition("/")
        server.files[f"{folders[hca]}/{name}"] = "0\n" if (name.rpartition("/")[2], text) in stuck else text
    fabric = server.answers["ibnetdiscover"] = corpus("ibnetdiscover/ndr-whole-fabric.txt")
    # Each of that fabric's hosts has four ports, so a server takes those of two.
    hosts = "|".join(f"c{2 * number + half:02}" for half in (-1, 0))
    ports = re.findall(rf'"H-(\w+)".*# "a08-p1-dgx-04-({hosts}) (\w+)" lid (\d+)', fabric)
    for hca, (guid, _, _, lid) in zip(RAILS, sorted(ports, key=lambda port: port[1:3]), strict=True):
        grouped = ":".join(re.findall("....", guid))
        files = {"node_guid": grouped, "ports/1/gids/0": f"fe80:0000:0000:0000:{grouped}"}
        files |= {"ports/1/lid": hex(int(lid)), "ports/1/sm_lid": "0x1"}
        server.files |= {f"{folders[hca]}/{name}": f"{text}\n" for name, text in files.items()}


def _gpus():
    one_gpus_links = corpus("nvidia-smi-nvlink/1x-h200-all-up.txt")
    return {
        "nvidia-smi -q": edited(
            corpus("nvidia-smi-query/q-535-8x-h100.txt"),
            r"(HW (?:Power Brake )?Slowdown +: )Active",
            r"\1Not Active",
        ),
        "nvidia-smi topo -m": edited(
            corpus("nvidia-smi-topo/nic-legend-8gpu-8nic-nv18.txt"),
            r"mlx5_(\d)",
            lambda nic: RAILS[int(nic[1])],
        ),
        "nvidia-smi nvlink -s": "".join(
            edited(one_gpus_links, "^GPU 0", f"GPU {index}") for index in range(8)
        ),
        "query-gpu": corpus("nvidia-smi-query/query-gpu-csv-590-h200-all-fields.txt"),
    }


def _hca_tools():
    port = edited(corpus("ibv_devinfo/2x-connectx7-igx.txt").partition("\n\n")[0], "Ethernet", "InfiniBand")
    head = corpus("mlxconfig/query-connectx7-excerpt.txt").partition("Configurations:")[0]
    rows = edited(corpus("mlxconfig/query-e-changed-rows-excerpt.txt"), r"ETH\(2\)", "IB(1) ")
    link = corpus("mlxlink/mft4.34-400g-dr4-module-counters.json")
    return {
        "ibv_devinfo": "".join(edited(port, "mlx5_0", hca) + "\n\n" for hca in RAILS),
        "mlxconfig": head + rows,
        **{f"mlxlink {address}": link for address in hca_addresses().values()},
    }


def _kernel_log():
    log = edited(corpus("dmesg/xid-13-43-decoded-iso.txt"), r"^kern .*?\+00:00", "[190000.000000]")
    return (
        "[    0.000000] Linux version 5.15.0-119-generic\n" + edited(log, "0000:38:00", "0000:3b:00") + "\n"
    )


def _benchmarks():
    sweep = corpus("perftest/read-bw-gb-roce-sweep.txt")
    read = edited(sweep[sweep.index("-----") :], r"^ (?!8388608)\d+ .*\n", "")
    transfers = {
        "ib_write_bw": corpus("perftest/write-bw-gb-roce-duration-server.txt"),
        "ib_read_bw": read,
        "gpudirect": corpus("perftest/write-bw-gb-roce-duration-16qp-cuda.txt"),
    }
    answers = {name: _faster(text, SPEED_UPS[name], columns=(2, 3)) for name, text in transfers.items()}
    answers["ib_write_lat"] = corpus("perftest/write-lat-ib-connectx3-client.txt")
    answers = {name: edited(text, r"(Mtu +: )\d+", r"\g<1>4096") for name, text in answers.items()}
    for name, collective, speed_up in (
        ("all_reduce_perf", "allreduce", "ring"),
        ("all_gather_perf", "allgather", "ring"),
        ("reduce_scatter_perf", "reducescatter", "ring"),
        ("alltoall_perf", "alltoall", "alltoall"),
        ("all_reduce_perf-alone", "allreduce", "alone"),
    ):
        table = corpus(f"nccl/v2.17.8-{collective}-10x8.txt")
        answers[name] = _faster(table, SPEED_UPS[speed_up], columns=(6, 7, 10, 11))
    usage = (CHECKOUT / "tests/captures/soft-roce/no-cuda-build.txt").read_text()
    with_cuda = "      --use_cuda=<cuda device id>\n      --use_cuda_bus_id=<cuda full BUS id>\n"
    return answers | {
        "ib_write_bw --help": usage[usage.index("Usage:") :] + with_cuda,
        "nccl-log": _nccl_log(),
    }


def _faster(text, factor, columns):
    def row(match):
        cells = match[0].split()
        return " " + "   ".join(
            f"{float(c) * factor:.2f}" if n in columns else c for n, c in enumerate(cells)
        )

    return edited(text, r"^ +\d+ +\d+ .*", row)


def _nccl_log():
    lines = corpus("nccl/info-net-ib-broadcast-2x1-a100.txt").splitlines(keepends=True)
    log = edited("".join(line for line in lines if line.startswith("n014:")), "^n014", "HOST")
    devices = " ".join(f"[{index}]{hca}:1/IB" for index, hca in enumerate(RAILS))
    return edited(edited(log, r"\[0\]mlx5_2:1/IB", devices), r"via NET/IB/0$", r"\g<0>/GDRDMA")
