"""`ibnetdiscover` and `ibqueryerrors`: the InfiniBand fabric as one port sees it."""

from collections import defaultdict
from typing import NamedTuple

from railcheck.simulator.commands.call import Call, Exit, Result, failure
from railcheck.simulator.commands.options import Options
from railcheck.simulator.model.network import Leaf, Switch
from railcheck.simulator.model.node import Port
from railcheck.simulator.model.products import lanes
from railcheck.simulator.model.wiring import port_number

_OPTIONS = Options("-C|--Ca= -P|--Port= --switch --threshold-file=", exit_code=2)
_ERRORS_PER_S = 7
_COUNTER_BITS = {"SymbolErrorCounter": 16, "LinkDownedCounter": 8}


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
    rising_counter: str | None = None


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


def ibqueryerrors(call: Call) -> Result:
    switches = {device: links for device, links in _discover(call).items() if device.is_switch}
    errors = 1 + int((call.time - call.model.built) * _ERRORS_PER_S)
    lines, bad_ports, bad_switches = [], 0, 0
    for device, links in switches.items():
        own = [
            f"   GUID {device.guid:#x} port {link.port}: [{name} == {_count(name, errors)}]"
            for link in links
            if (name := link.rising_counter)
        ]
        lines += [f'Errors for {device.guid:#x} "{device.description}"', *own] if own else []
        bad_ports, bad_switches = bad_ports + len(own), bad_switches + bool(own)
    ports = sum(map(len, switches.values()))
    lines += [
        "",
        f"## Summary: {len(switches)} nodes checked, {bad_switches} bad nodes found",
        f"##          {ports} ports checked, {bad_ports} ports have errors beyond threshold",
        "## Thresholds: ",
        "## Suppressed:",
    ]
    return Result("\n".join(lines) + "\n", exit_code=int(bool(bad_ports)), duration_s=2)


def _count(name: str, errors: int) -> int:
    return min(errors, (1 << _COUNTER_BITS[name]) - 1)


def _discover(call: Call) -> _Fabric:
    """The rails are one fabric, and the storage ports another. A leaf without uplinks is alone."""
    start = _starting_port(call)
    assert start.cable
    home = start.cable.leaf
    fabric: _Fabric = defaultdict(list)
    leaves: dict[Leaf, None] = {}
    for node in call.model.compute_nodes:
        for port in node.declared.values():
            same_fabric = (port.rail is None) == (start.rail is None)
            if not (same_fabric and port.link_layer == "infiniband" and port.cable and port.link_up):
                continue
            if (leaf := port.cable.leaf) is home or (leaf.uplinks and home.uplinks):
                hca = _Device(False, port.hca.guid, f"{node.hostname} {port.hca.name}", port.lid)
                far_port = port_number(port.cable.switch_port)
                _join(fabric, hca, _IbLink(port.number, _switch(leaf), far_port, *lanes(port.rate_gbps)))
                leaves[leaf] = None
    for leaf in leaves:
        width, speed = lanes(max(leaf.port_rates))
        for each in leaf.uplinks:
            trained = max(1, width // 2) if each.narrow else width
            link = _IbLink(
                each.port, _switch(each.spine), each.spine_port, trained, speed, each.rising_counter
            )
            _join(fabric, _switch(leaf), link)
    return fabric


def _starting_port(call: Call) -> Port:
    flags, _ = _OPTIONS.parse(call.argv)
    for hca in call.node.hcas if call.root else ():
        for port in hca.ports:
            chosen = flags.get("-C", hca.name) == hca.name and flags.get("-P", "1") == str(port.number)
            if chosen and port.link_layer == "infiniband" and port.link_up:
                return port
    raise Exit(failure("ibwarn: [4102] mad_rpc_open_port: can't open UMAD port\ndiscover failed", 255))


def _switch(switch: Switch) -> _Device:
    description = f"MF0;{switch.name}:MQM9700/U1" if switch.named else "Quantum-2 Mellanox Technologies"
    return _Device(True, switch.guid, description, switch.lid)


def _join(fabric: _Fabric, near: _Device, link: _IbLink) -> None:
    fabric[near].append(link)
    fabric[link.far].append(_IbLink(link.far_port, near, link.port, link.width, link.speed))
