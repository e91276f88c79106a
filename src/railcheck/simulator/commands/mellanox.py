"""`mlxconfig`, `mlxlink` and `mlnx_qos`. mstflint's twins print the same."""

import re

from railcheck.simulator.commands import mlxlink_report
from railcheck.simulator.commands.call import Call, Exit, Result, failure
from railcheck.simulator.commands.options import Options
from railcheck.simulator.model import server_forms
from railcheck.simulator.model.node import Hca
from railcheck.simulator.model.pcie import PciDevice

_MLXCONFIG = Options("-d|--dev= -e|--enable_verbosity -y|--yes -v|--version", exit_code=3)
_MLXLINK = Options(
    "-d|--device= -p|--port= -m|--show_module -c|--show_counters -v|--version --json --port_type="
)
_MLNX_QOS = Options("-i|--interface=", exit_code=2)
_LINK_TYPES = {"infiniband": "IB(1)", "ethernet": "ETH(2)"}


def _version(call: Call) -> Result:
    return Result(f"{call.program}, {'mft' if call.program.startswith('mlx') else 'mstflint'} 4.30.0\n")


def _open(call: Call, device: str) -> tuple[Hca, PciDevice]:
    """The RDMA device, and the function that was named. A bond has one for each member."""
    if not call.root:
        raise Exit(Result("-E- Failed to open device: Permission denied\n", exit_code=1))
    for hca in call.node.fitted_hcas:
        for function in hca.card.functions if hca.ports[0].bond_size > 1 else [hca.pci]:
            if hca.present and device in (hca.name, function.bdf, function.bdf[5:]):
                return hca, function
    raise Exit(Result(f"-E- Failed to open device: {device}. No such file or directory\n", exit_code=1))


def mlxconfig(call: Call) -> Result:
    if "set" not in call.args:
        return _query_configuration(call)
    call.require_root("-E- Failed to open device: Permission denied")
    match = re.fullmatch(r"-d (\S+) -y set LINK_TYPE_P(\d)=([12])", " ".join(call.args))
    cards = [hca.card for hca in call.node.fitted_hcas if match and hca.present and hca.pci.bdf == match[1]]
    if not (match and cards and 0 < int(match[2]) <= len(cards[0].ports)):
        return Result(f"-E- Bad device or parameter: {' '.join(call.args)}\n", exit_code=3)
    cards[0].ports[int(match[2]) - 1].next_link_layer = "ethernet" if match[3] == "2" else "infiniband"
    return Result("Applying... Done!\n-I- Please reboot machine to load new configurations.\n")


def _query_configuration(call: Call) -> Result:
    flags, words = _MLXCONFIG.parse(call.argv)
    if "-v" in flags:
        return _version(call)
    card = _open(call, flags.get("-d", ""))[0].card
    if words[:1] not in (["q"], ["query"]):
        return Result(f"-E- Unknown command: {' '.join(words[:1])}\n", exit_code=3)
    shown = slice(0 if "-e" in flags else 2, None)
    rows = [("Configurations:", ("Default", "Current", "Next Boot"))]
    ports = [port for port in card.ports for _ in range(port.bond_size)]
    for number, port in enumerate(ports, 1):
        values = (_LINK_TYPES["infiniband"], _LINK_TYPES[port.link_layer], _LINK_TYPES[port.next_link_layer])
        mark = "*" if "-e" in flags and len(set(values)) > 1 else " "
        rows.append((f"{mark}       LINK_TYPE_P{number}", values))
    table = "".join(f"{name:<44}{''.join(f'{cell:<20}' for cell in cells[shown])}\n" for name, cells in rows)
    fails = server_forms.has_unreadable_setting(call.node)
    table += "-E- Failed to query current values of the following TLVs: nv_host_chaining\n" * fails
    return Result(
        f"\nDevice #1:\n----------\n\nDevice type:    {card.kind.name.replace('-', '')}\n"
        f"Name:           {card.kind.part_number}_Ax\n"
        f"Description:    NVIDIA {card.kind.name} adapter card; Ethernet / IB\n"
        f"Device:         {flags['-d']}\n\n{table}",
        exit_code=3 * fails,
        duration_s=1.5,
    )


def mlxlink(call: Call) -> Result:
    flags, _ = _MLXLINK.parse(call.argv)
    if "-v" in flags:
        return _version(call)
    hca, function = _open(call, flags.get("-d", ""))
    if flags.get("--port_type", "").upper() == "PCIE":
        if "-m" in flags:
            return Result("-E- FEC and Module Info flags are not available for PCIE\n", exit_code=1)
        sections = mlxlink_report.pcie_sections(hca, counters="-c" in flags)
    elif port := next((port for port in hca.ports if str(port.number) == flags.get("-p", "1")), None):
        is_second = function is not hca.pci
        sections = mlxlink_report.port_sections(port, is_second, counters="-c" in flags, module="-m" in flags)
    else:
        return Result("-E- Invalid port number!\n", exit_code=1)
    return Result(mlxlink_report.printed(sections, as_json="--json" in flags), duration_s=1.5)


def mlnx_qos(call: Call) -> Result:
    flags, _ = _MLNX_QOS.parse(call.argv)
    name = flags.get("-i", "")
    port = call.node.port_of(name)
    netdev = port.netdev if port and port.link_layer == "ethernet" else None
    if netdev is None or (netdev.members and name == netdev.name):
        return failure("ETS features are not supported on your system")
    qos = netdev.qos
    lines = ["DCBX mode: OS controlled", f"Priority trust state: {qos.trust}"]
    if qos.trust == "dscp":
        rows = [""] * 8
        for dscp in range(63, -1, -1):
            rows[qos.priority(dscp)] += f"{dscp:02d},"
        lines += ["dscp2prio mapping:", *(f"\tprio:{n} dscp:{row}" for n, row in enumerate(rows) if row)]
    lines += [
        "PFC configuration:",
        "\tpriority    " + "".join(f"{priority}   " for priority in range(8)),
        "\tenabled     " + "".join(f"{int(priority in qos.lossless)}   " for priority in range(8)),
    ]
    return Result("\n".join(lines) + "\n")
