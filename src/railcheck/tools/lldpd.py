"""lldpctl, the client of lldpd: the neighbours of all interfaces, in its JSON, key-value and plain forms."""

import json
import re
from collections.abc import Iterator
from typing import Any

from railcheck.tools import Argv, Unreadable
from railcheck.tools.neighbour import Neighbour, port_name
from railcheck.tools.shape import known_shape

# json0 keeps one shape, however many neighbours there are.
ARGV: Argv = ("lldpctl", "-f", "json0")

_ID_TYPES = ("mac", "ifname", "ifalias", "local", "ip", "unhandled")


@known_shape("lldpctl")
def parse(text: str, only: str | None = None) -> tuple[Neighbour, ...]:
    """An interface can have several neighbours, or none. With `only`, other interfaces' are not read."""
    if text.lstrip().startswith("{"):
        lldp = json.loads(text)["lldp"]
        return tuple(_from_json0(lldp, only) if isinstance(lldp, list) else _from_json(lldp, only))
    # A line cut short could name another port: swp4 for swp46.
    if text.startswith("lldp.") and text.endswith("\n"):
        return tuple(_from_keyvalue(text, only))
    if "LLDP neighbors:" in text and text.rstrip().endswith("-----"):
        return tuple(_from_plain(text, only))
    raise Unreadable(f"lldpctl printed no whole list of neighbours: {text.strip()[:200]!r}")


def _from_json0(lldp: list[Any], only: str | None) -> Iterator[Neighbour]:
    for entry in (entry for group in lldp for entry in group.get("interface", ())):
        if only not in (None, entry["name"]):
            continue
        chassis, port = entry["chassis"][0], entry["port"][0]
        switch = chassis.get("name", [{}])[0].get("value")
        description = port.get("descr", [{}])[0].get("value")
        name = port_name(port["id"][0]["type"], port["id"][0]["value"], description)
        yield Neighbour(entry["name"], switch, chassis["id"][0]["value"], name)


def _from_json(lldp: dict[str, Any], only: str | None) -> Iterator[Neighbour]:
    groups = lldp.get("interface", [])
    for group in groups if isinstance(groups, list) else [groups]:
        for interface, entry in group.items():
            if only not in (None, interface):
                continue
            chassis, port = entry["chassis"], entry["port"]
            # The switch's name, where it has one, is a key around the chassis.
            [(switch, chassis)] = [(None, chassis)] if "id" in chassis else chassis.items()
            name = port_name(port["id"]["type"], port["id"]["value"], port.get("descr"))
            yield Neighbour(interface, switch, chassis["id"]["value"], name)


def _from_keyvalue(text: str, only: str | None) -> Iterator[Neighbour]:
    # Only the `via` line shows where a name with dots, such as a VLAN's, ends.
    _, *parts = re.split(r"(?m)^lldp\.(\S+)\.via=", text)
    if not parts:
        raise Unreadable("lldpctl printed keys without an interface")
    for interface, record in zip(parts[::2], parts[1::2], strict=True):
        if only not in (None, interface):
            continue
        fields = dict(re.findall(rf"\nlldp\.{re.escape(interface)}\.([^=\n]+)=(.*)", record))
        (_, chassis_id), (id_type, port_id) = _typed_id(fields, "chassis"), _typed_id(fields, "port")
        description = fields.get("port.descr")
        name = port_name(id_type, port_id, description)
        yield Neighbour(interface, fields.get("chassis.name"), chassis_id, name)


def _typed_id(fields: dict[str, str], part: str) -> tuple[str, str]:
    for id_type in _ID_TYPES:
        if value := fields.get(f"{part}.{id_type}"):
            return id_type, value
    raise Unreadable(f"lldpctl printed a neighbour without a {part} id")


def _from_plain(text: str, only: str | None) -> Iterator[Neighbour]:
    for record in text.split("\nInterface:")[1:]:
        if only not in (None, interface := record.partition(",")[0].strip()):
            continue
        fields = {key: value.strip() for key, value in re.findall(r"\n +(\w+): +(.*)", record)}
        _, chassis_id = fields["ChassisID"].split(" ", 1)
        id_type, port_id = fields["PortID"].split(" ", 1)
        description = fields.get("PortDescr")
        name = port_name(id_type, port_id, description)
        yield Neighbour(interface, fields.get("SysName"), chassis_id, name)
