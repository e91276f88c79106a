"""What `mlxlink` prints of a port, its transceiver and the card's PCIe link."""

import json

from railcheck.simulator import chance
from railcheck.simulator.model import server_forms
from railcheck.simulator.model.network import Cable
from railcheck.simulator.model.node import Hca, Port
from railcheck.simulator.model.pcie import GIGATRANSFERS
from railcheck.simulator.model.products import lanes

Section = dict[str, str | list[str]]

_NO_ERRORS = "15E-255"
_RECOMMENDATIONS = {0: "No issue was observed", 2: "Negotiation failure", 15: "Bad signal integrity"}
_FLAGS = (
    "Tx Fault",
    "Tx LOS",
    "Tx CDR LOL",
    "Rx LOS",
    "Rx CDR LOL",
    "Tx Adaptive EQ Fault",
    "Rx Output Valid",
)


def printed(sections: dict[str, Section], *, as_json: bool) -> str:
    if as_json:
        output = {
            title: {
                key: {"values": value} if isinstance(value, list) else value for key, value in fields.items()
            }
            for title, fields in sections.items()
        }
        return json.dumps({"result": {"output": output}, "status": {"code": 0, "message": "success"}}) + "\n"
    return "".join(
        f"\n{title}\n{'-' * len(title)}\n"
        + "".join(f"{key:<32}: {','.join(v) if isinstance(v, list) else v}\n" for key, v in fields.items())
        for title, fields in sections.items()
    )


def pcie_sections(hca: Hca, *, counters: bool) -> dict[str, Section]:
    link, card = hca.pci.link, hca.card
    speeds = [f"{GIGATRANSFERS[gen]:g}G-Gen {gen}" for gen in (link.gen, link.max_gen)]
    sections: dict[str, Section] = {
        "PCIe Operational (Enabled) Info": {
            "Depth, pcie index, node": "0, 0, 0",
            "Link Speed Active (Enabled)": "{} ({})".format(*speeds),
            "Link Width Active (Enabled)": f"{link.width}X ({link.max_width}X)",
        }
    }
    if counters:
        damaged = sum(function.correctable_errors for function in card.functions)
        sections["Management PCIe Performance Counters Info"] = {
            "RX Errors": "0",
            "TX Errors": str(chance.bits(f"training {card.identity}", 5)),
            "CRC Error dllp": "0",
            "CRC Error tlp": str(damaged + sum(port.counters["pcie_crc"] for port in card.ports)),
        }
    return sections


def port_sections(port: Port, is_second: bool, *, counters: bool, module: bool) -> dict[str, Section]:
    """`is_second` asks for the second member of a bond."""
    cable = port.cable
    if cable and is_second:
        cable = cable.second or Cable(f"{cable.identity} second", cable.leaf, cable.switch_port)
    opcode = cable.status_opcode if cable and port.link_up else 2
    sections: dict[str, Section] = {
        "Operational Info": _operation(port),
        "Troubleshooting Info": {
            "Status Opcode": str(opcode),
            "Group Opcode": "N/A" if not opcode else "PHY FW" if opcode < 1023 else "MNG FW",
            "Recommendation": _RECOMMENDATIONS.get(opcode, "Unsupported cable"),
        },
    }
    if counters and cable and port.link_up:
        sections["Physical Counters and BER Info"] = _errors(port, cable, is_second)
    if module and cable:
        sections["Module Info"] = _module(port, cable)
    return sections


def _operation(port: Port) -> Section:
    if not port.link_up:
        return {"State": "Polling" if port.enabled else "Disable", "Speed": "N/A", "Width": "N/A"}
    rate, is_ethernet = port.rate_gbps / port.bond_size, port.link_layer == "ethernet"
    count, speed = lanes(rate)
    return {
        "State": "Active",
        "Physical state": "ETH_AN_FSM_ENABLE" if is_ethernet else "LinkUp",
        "Speed": f"{rate:g}G" if is_ethernet else f"IB-{speed}",
        "Width": f"{count}x",
        "FEC": "Standard_RS-FEC - (544,514)" if is_ethernet else "RS-FEC - (544,514) + PLR",
        "Loopback Mode": "PHY Local Loopback" if port.loopback else "No Loopback",
        "Auto Negotiation": "ON",
    }


def _errors(port: Port, cable: Cable, is_second: bool) -> Section:
    symbols, downs = (0 if is_second else port.counters[name] for name in ("symbol_error", "link_downed"))
    section: Section = {
        "Effective Physical BER": cable.effective_ber,
        "Effective Physical Errors": str(symbols),
        "Raw Physical BER": cable.raw_ber,
        "Link Down Counter": str(downs),
        "Link Error Recovery Counter": "0",
    }
    if port.link_layer == "infiniband":
        section |= {"Symbol BER": cable.effective_ber, "Symbol Errors": str(symbols)}
        resends = lanes(port.rate_gbps)[1] in ("HDR", "NDR", "XDR")
        if resends and cable.effective_ber == _NO_ERRORS and chance.bits(f"resent {cable.identity}", 1):
            section |= {"Effective Physical BER": "3E-12", "Effective Physical Errors": "43000"}
    return section


def _module(port: Port, cable: Cable) -> Section:
    medium, faults = server_forms.medium(port, cable), cable.module_faults
    identity: Section = {"Vendor Name": "NVIDIA", "Vendor Serial Number": cable.serial, "LOS Alarm": "N/A"}
    if medium == "copper":
        return identity | {
            "Cable Type": "Passive copper cable",
            "Vendor Part Number": "MCP7Y00-N002",
            "Module State": "N/A",
            **dict.fromkeys(("Temperature [C]", "Voltage [mV]"), "0 [0..0]"),
            **dict.fromkeys(
                ("Bias Current [mA]", "Rx Power Current [dBm]", "Tx Power Current [dBm]"), "0,0,0,0 [0..0]"
            ),
        }
    lit = 1 if medium == "one-lane" else 4

    def per_lane(values: tuple[float, ...], dark: str) -> str:
        return ",".join([f"{value:.3f}" for value in values[:lit]] + [dark] * (4 - lit))

    sent = per_lane((faults.get("tx-power", 2.19), 1.2, 1.7, 1.27), "-40")
    section = identity | {
        "Cable Type": "Optical Module (separated)",
        "Vendor Part Number": "MMS4X00-NS400" if lit == 4 else "MMS1V70-CM",
        "Temperature [C]": f"{faults.get('temperature', 61):g} [-10..80]",
        "Voltage [mV]": f"{faults.get('voltage', 3235.5):g} [2970..3630]",
        "Bias Current [mA]": f"{per_lane((faults.get('bias', 265.5), 265.5, 248.4, 248.4), '0')} [40..480]",
        "Rx Power Current [dBm]": f"{per_lane(cable.rx_power_dbm, '-40')} [-8.000..6.000]",
        "Tx Power Current [dBm]": f"{sent} [-6.904..6.999]",
    }
    if faults or not server_forms.has_old_mlxlink(port.hca.node):
        section |= {f"{name} [per lane]": ["0"] * 4 for name in _FLAGS}
        section |= {
            "Module State": "Fault state" if "state" in faults else "Ready state",
            "DataPath state [per lane]": ["DPActivated"] * 4,
            "Error Code Response": "ConfigUndefined",
            "Module FW Fault": "0",
            "DataPath FW Fault": "0",
            "Tx Fault [per lane]": ["1" if "laser" in faults else "0", "0", "0", "0"],
            "SNR Media Lanes [dB]": ["N/A"],
        }
    return section
