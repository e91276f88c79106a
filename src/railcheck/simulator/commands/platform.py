"""`lspci`, `lscpu`, `dmidecode` and `ipmitool`: the server's own account of its parts."""

from datetime import datetime, timezone

from railcheck.simulator.commands.call import Call, Result, failure
from railcheck.simulator.commands.options import Options
from railcheck.simulator.files.root import SERVER_MAKER, SERVER_MODEL
from railcheck.simulator.model import server_forms
from railcheck.simulator.model.identity import PciIdentity, pci_identity
from railcheck.simulator.model.node import Node
from railcheck.simulator.model.pcie import GIGATRANSFERS, Aer, PciDevice

_LSPCI = Options("-D -v -n -k -s= -d=")
_DMIDECODE = Options("-t|--type= -q|--quiet")
_FIRST_GPU_SLOT = 21


def lspci(call: Call) -> Result:
    flags, _ = _LSPCI.parse(call.argv)
    records = []
    address = flags.get("-s", "").lower()
    for device in [device for device in call.node.tree.devices if device.bdf.endswith(address)]:
        identity = pci_identity(call.node, device)
        if "-d" not in flags or _selected(identity, flags["-d"]):
            record = f"{device.bdf if '-D' in flags else device.bdf[5:]} {identity.description}\n"
            if "-v" in flags:
                record += f"{_capabilities(call, device)}\tKernel driver in use: {identity.driver}\n\n"
            records.append(record)
    return Result("".join(records))


def _selected(identity: PciIdentity, selector: str) -> bool:
    wanted = zip(selector.split(":"), (identity.vendor, identity.device, identity.pci_class), strict=False)
    return all(text in ("", "*") or text.lower() == f"{value:04x}" for text, value in wanted)


def _capabilities(call: Call, device: PciDevice) -> str:
    if not call.root:
        return "\tCapabilities: <access denied>\n"
    node, link = call.node, device.link
    idle = any(gpu.pci.link is link and not gpu.working(call.time) for gpu in node.fitted_gpus)
    gen = 1 if idle else link.gen
    faces_down = device.kind in ("root", "downstream")
    note = "" if faces_down else " (downgraded)"
    role = f"{device.kind.title()} Port" if faces_down or device.kind == "upstream" else "Endpoint"
    text = f"\tCapabilities: [60] Express (v2) {role}, MSI 00\n"
    if not node.virtual:
        text += (
            f"\t\tLnkCap:\tPort #0, Speed {GIGATRANSFERS[link.max_gen]:g}GT/s, Width x{link.max_width}, "
            f"ASPM not supported\n"
            f"\t\tLnkSta:\tSpeed {GIGATRANSFERS[gen]:g}GT/s{note * (gen < link.max_gen)}, "
            f"Width x{link.width}{note * (link.width < link.max_width)}\n"
        )
    if device.kind == "hca":
        card = node.card_of(device)
        role_mark = ":SMDL=SW_MNG" * (card.manages_nvswitch and device in card.functions[:2])
        text += (
            "\tCapabilities: [48] Vital Product Data\n\t\tRead-only fields:\n"
            f"\t\t\t[PN] Part number: {card.kind.part_number}\n\t\t\t[SN] Serial number: {card.serial}\n"
            f"\t\t\t[VA] Vendor specific: MLX:MN=MLNX:CSKU=V2{role_mark}\n"
        )
    if not node.virtual:
        text += _error_reporting(device, server_forms.aer(node))
    if faces_down:
        bits = "SrcValid{0} TransBlk- ReqRedir{1} CmpltRedir{1} UpstreamFwd{0} EgressCtrl- DirectTrans-"
        control = bits.format(_sign(device.acs or server_forms.validates_sources(node)), _sign(device.acs))
        control = (
            control.replace(f"{device.acs_bit_off}+", f"{device.acs_bit_off}-")
            if device.acs_bit_off
            else control
        )
        text += (
            "\tCapabilities: [170 v1] Access Control Services\n"
            f"\t\tACSCap:\t{bits.format('+', '+')}\n\t\tACSCtl:\t{control}\n"
        )
    return text


def _error_reporting(device: PciDevice, aer: Aer) -> str:
    if aer == "absent":
        return ""
    bits = "RxErr{0} BadTLP{0} BadDLLP{1} Rollover{1} Timeout{1} AdvNonFatalErr+"
    masked = _sign(aer == "masked")
    # Link training leaves errors latched, which nothing clears where they are masked.
    text = (
        "\tCapabilities: [100 v1] Advanced Error Reporting\n"
        f"\t\tCESta:\t{bits.format(masked, '-')}\n\t\tCEMsk:\t{bits.format(masked, masked)}\n"
    )
    if device.kind == "root":
        text += f"\t\tRootCmd: CERptEn{_sign(aer != 'unreported')} NFERptEn+ FERptEn+\n"
    return text


def _sign(is_set: bool) -> str:
    return "+" if is_set else "-"


def dmidecode(call: Call) -> Result:
    pairs, _ = _DMIDECODE.split(call.argv)
    banner = "# dmidecode 3.3\n"
    if not call.root:
        return Result(banner, "/dev/mem: Permission denied\n", 1)
    node = call.node
    wanted = {kind for flag, value in pairs if flag == "-t" for kind in value.split(",")}
    maker = f"\tManufacturer: {SERVER_MAKER}\n"
    serial = f"\tSerial Number: {node.serial}\n"
    records = [
        ("system", 1, f"System Information\n{maker}\tProduct Name: {SERVER_MODEL}\n{serial}"),
        ("chassis", 3, f"Chassis Information\n{maker}\tType: Rack Mount Chassis\n{serial}"),
        *(("slot", 9, _slot(node, number, device)) for number, device in _slots(node).items()),
        *(("memory", 17, _dimm(node, number)) for number in range(node.server.dimm_slots)),
    ]
    return Result(
        f"{banner}SMBIOS 3.3.0 present.\n\n"
        + "".join(
            f"Handle {handle:#06x}, DMI type {number}, 24 bytes\n{body}\n"
            for handle, (name, number, body) in enumerate(records, 1)
            if not wanted or wanted & {name, str(number)}
        )
    )


def _dimm(node: Node, number: int) -> str:
    size = f"{node.server.dimm_gib * 1024:.0f} MB" if number < node.server.dimms else "No Module Installed"
    place = f"\tLocator: P{number % 2 + 1}-DIMM{number // 2 + 1}\n\tBank Locator: P{number % 2}_Node0\n"
    return f"Memory Device\n\tSize: {size}\n\tForm Factor: DIMM\n{place}\tType: DDR5\n"


def lscpu(call: Call) -> Result:
    server = call.node.server
    fields = {
        "CPU(s)": server.cpus,
        "On-line CPU(s) list": f"0-{server.cpus - 1}",
        "Model name": server.cpu_model,
    }
    return Result(
        "".join(
            f"{f'{key}:':<33}{value}\n"
            for key, value in {
                "Architecture": "aarch64" if call.node.is_grace else "x86_64",
                **fields,
            }.items()
        )
    )


def _slots(node: Node) -> dict[int, PciDevice]:
    if node.virtual:
        return {}
    gpus = {_FIRST_GPU_SLOT + index: gpu.pci for index, gpu in enumerate(node.fitted_gpus)}
    return gpus | {card.slot: card.functions[0] for card in node.cards}


def _slot(node: Node, number: int, device: PciDevice) -> str:
    used = device in node.tree.devices
    return (
        f"System Slot Information\n\tDesignation: PCIe Slot {number}\n"
        f"\tType: x16 PCI Express {device.link.max_gen}\n"
        f"\tCurrent Usage: {'In Use' if used else 'Available'}\n" + f"\tBus Address: {device.bdf}\n" * used
    )


def ipmitool(call: Call) -> Result:
    if not call.root or call.node.virtual:
        return failure("Could not open device at /dev/ipmi0 or /dev/ipmi/0 or /dev/ipmidev/0")
    if call.args[:1] != ("sel",):
        return failure(f"Invalid command: {' '.join(call.args[:1])}")
    stamp = datetime.fromtimestamp(call.node.booted, timezone.utc).strftime("%m/%d/%Y | %H:%M:%S")
    events = ["System Boot Initiated | Initiated by power up"] + [
        f"Critical Interrupt PCIe Slot {number} | Bus Degraded"
        for number, device in _slots(call.node).items()
        if device.link.width < device.link.max_width
    ]
    return Result("".join(f"{n:4x} | {stamp} | {event} | Asserted\n" for n, event in enumerate(events, 1)))
