"""The switch port at the other end of an Ethernet cable, as either LLDP daemon reports it."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Neighbour:
    interface: str
    switch: str | None
    """None when the switch does not advertise its name."""
    chassis_id: str
    port: str

    @property
    def switch_or_id(self) -> str:
        return self.switch or self.chassis_id


def port_name(id_type: str, port_id: str, description: str | None) -> str:
    """The port's id, unless that is a MAC address or an SNMP index (Junos), which no cabling plan uses."""
    is_index = id_type.lower() == "local" and port_id.isdecimal() and len(port_id) >= 3
    return description if description and (id_type.lower() == "mac" or is_index) else port_id
