"""`ibnetdiscover`: the InfiniBand fabric as one port sees it."""

import re
from collections import defaultdict
from typing import NamedTuple

from railcheck.simulator.commands.call import Call, Exit, Result, failure
from railcheck.simulator.commands.options import Options
from railcheck.simulator.model.network import Leaf
from railcheck.simulator.model.node import Port
from railcheck.simulator.model.products import lanes

_OPTIONS = Options("-C|--Ca= -P|--Port=", exit_code=2)
_FIRST_UPLINK = 201
_UPLINKS = 2
_LEAVES_PER_SPINE = 100


class _Device(NamedTuple):
    is_switch: bool
    guid: int
    description: str
    lid: int

    @property
    def name(self) -> str:
        return f"{'S' if self.is_switch else 'H'}-{self.guid:016x}"


class _IbLink(NamedTuple):
    port: int
    far: _Device
    far_port: int
    width: int
    speed: str


_Fabric = dict[_Device, list[_IbLink]]


def ibnetdiscover(call: Call) -> Result:
    lines = ["#", "# Topology file", "#"]
    for device, links in _discover(call).items():
        kind = "Switch\t255" if device.is_switch else f"Ca\t{len(links)}"
        lines += ["", "vendid=0x2c9", f'{kind} "{device.name}"\t\t# "{device.description}"']
        lines += [
            f'[{link.port}]\t"{link.far.name}"[{link.far_port}]\t\t# "{link.far.description}" '
            f"lid {link.far.lid} {link.width}x{link.speed}"
            for link in links
        ]
    return Result("\n".join(lines) + "\n", duration_s=2)


def _discover(call: Call) -> _Fabric:
    """The rails are one fabric, and the storage ports another."""
    start = _starting_port(call)
    fabric: _Fabric = defaultdict(list)
    leaves: dict[Leaf, None] = {}
    for node in call.model.compute_nodes:
        for port in node.declared.values():
            same_fabric = (port.rail is None) == (start.rail is None)
            if same_fabric and port.link_layer == "infiniband" and port.cable and port.link_up:
                hca = _Device(False, port.hca.guid, f"{node.hostname} {port.hca.name}", port.lid)
                leaf = _switch(port.cable.leaf)
                _join(
                    fabric,
                    hca,
                    port.number,
                    leaf,
                    _port_number(port.cable.switch_port),
                    *lanes(port.rate_gbps),
                )
                leaves[port.cable.leaf] = None
    for position, switch in enumerate(leaves):
        number, place = divmod(position, _LEAVES_PER_SPINE)
        spine = _switch(Leaf(f"spine{number + 1:02d}", "infiniband", 0x9000 + number))
        width, speed = lanes(max(switch.port_rates))
        for uplink in range(_UPLINKS):
            trained = max(1, width // 2) if switch.uplink_degraded and uplink == 0 else width
            _join(
                fabric,
                _switch(switch),
                _FIRST_UPLINK + uplink,
                spine,
                place * _UPLINKS + uplink + 1,
                trained,
                speed,
            )
    return fabric


def _starting_port(call: Call) -> Port:
    flags, _ = _OPTIONS.parse(call.argv)
    for hca in call.node.hcas if call.root else ():
        for port in hca.ports:
            chosen = flags.get("-C", hca.name) == hca.name and flags.get("-P", "1") == str(port.number)
            if chosen and port.link_layer == "infiniband" and port.link_up:
                return port
    raise Exit(failure("ibwarn: [4102] mad_rpc_open_port: can't open UMAD port\ndiscover failed", 255))


def _switch(leaf: Leaf) -> _Device:
    description = f"MF0;{leaf.name}:MQM9700/U1" if leaf.named else "Quantum-2 Mellanox Technologies"
    return _Device(True, leaf.guid, description, leaf.lid)


def _port_number(name: str) -> int:
    numbers = re.findall(r"\d+", name)
    return int(numbers[-1]) if numbers else 1


def _join(
    fabric: _Fabric, one: _Device, port: int, other: _Device, far_port: int, width: int, speed: str
) -> None:
    fabric[one].append(_IbLink(port, other, far_port, width, speed))
    fabric[other].append(_IbLink(far_port, one, port, width, speed))
