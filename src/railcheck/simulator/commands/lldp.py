"""The clients of lldpd and of lldpad."""

import json
from typing import NamedTuple

from railcheck.simulator.commands.call import Call, Result, failure
from railcheck.simulator.commands.options import Options
from railcheck.simulator.model.interfaces import interfaces
from railcheck.simulator.model.network import mac_text
from railcheck.simulator.model.node import Node

_LLDPD_SOCKET = "[WARN/control] unable to connect to socket /run/lldpd.socket"
_LLDPCTL = Options("-f= -u= -d")
_LLDPTOOL = Options("-t -n -i= -V=")


class _Neighbour(NamedTuple):
    switch: str | None
    chassis: str
    port: str


def _neighbours(node: Node) -> dict[str, _Neighbour]:
    """By interface. A bond hears nothing itself: its members do."""
    heard = {}
    for interface in interfaces(node):
        cable = interface.port.cable if interface.port else None
        if (
            cable
            and cable.sends_lldp
            and interface.carrier
            and not (interface.infiniband or interface.is_bond)
        ):
            switch = cable.leaf.name if cable.leaf.named else None
            heard[interface.name] = _Neighbour(switch, mac_text(cable.leaf.guid), cable.switch_port)
    return heard


def lldpctl(call: Call) -> Result:
    """Prints the `json0` form only."""
    flags, names = _LLDPCTL.parse(call.argv)
    if flags.get("-f") != "json0":
        return failure("lldpctl: the simulator prints only `-f json0`")
    entries = [
        {
            "name": name,
            "via": "LLDP",
            "chassis": [
                {"id": [{"type": "mac", "value": heard.chassis}]}
                | ({"name": [{"value": heard.switch}]} if heard.switch else {})
            ],
            "port": [{"id": [{"type": "ifname", "value": heard.port}], "descr": [{"value": heard.port}]}],
        }
        for name, heard in _neighbours(call.node).items()
        if not names or name in names
    ]
    return Result(json.dumps({"lldp": [{"interface": entries} if entries else {}]}) + "\n")


def lldpcli(call: Call) -> Result:
    state = call.node.settings
    call.require_root(f"{_LLDPD_SOCKET}: Permission denied")
    if not state.lldpd_running:
        return failure(f"{_LLDPD_SOCKET}: No such file or directory")
    match call.args:
        case ("-f", "keyvalue", "show", "configuration"):
            return Result(f"configuration.config.lldp-portid-type={state.lldpd_port_ids}\n")
        case ("configure", "lldp", "portidsubtype", "ifname" | "macaddress" as ids):
            state.lldpd_port_ids = ids
            return Result()
    return failure("[WARN/lldpctl] unknown command")


def lldptool(call: Call) -> Result:
    disabled = call.node.settings.lldpad_disabled
    match call.args:
        case ("get-lldp", "-i", name, "adminStatus"):
            return Result(f"adminStatus={'disabled' if name in disabled else 'rxtx'}\n")
        case ("set-lldp", "-i", name, "adminStatus=rxtx"):
            disabled.discard(name)
            return Result("adminStatus = rxtx\n")
        case ("-T", "-i", _, "-V", _, assignment):
            return Result(assignment.replace("=", " = ") + "\n")
    return _advertisement(call)


def _advertisement(call: Call) -> Result:
    flags, _ = _LLDPTOOL.parse(call.argv)
    name = flags.get("-i", "")
    port = call.node.port_of(name)
    if port is None or port.netdev is None:
        return Result("Device not found or inactive\n", exit_code=1)
    own = _Neighbour(call.node.hostname, port.netdev.mac, name)
    heard = _neighbours(call.node).get(name) if "-n" in flags else own
    if heard is None:
        return Result()
    system_name = f"System Name TLV\n\t{heard.switch}\n" if heard.switch else ""
    return Result(
        f"Chassis ID TLV\n\tMAC: {heard.chassis}\nPort ID TLV\n\tIfname: {heard.port}\n"
        f"Time to Live TLV\n\t120\n{system_name}End of LLDPDU TLV\n"
    )
