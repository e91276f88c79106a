"""lldptool, the client of lldpad: the neighbour of one interface."""

import re

from railcheck.tools import Argv, Unreadable
from railcheck.tools.neighbour import Neighbour, port_name

_TLV = re.compile(r"^(\S.*) TLV\n[ \t]+(.*)", re.MULTILINE)


def argv(interface: str) -> Argv:
    # Without -n it shows what the host itself advertises.
    return ("lldptool", "-t", "-n", "-i", interface)


def parse(text: str, interface: str) -> tuple[Neighbour, ...]:
    """One neighbour, or none: lldptool prints nothing for a port that has heard nobody."""
    if not text.strip():
        return ()
    tlvs = {name: value.strip() for name, value in _TLV.findall(text)}
    _, _, chassis_id = tlvs.get("Chassis ID", "").partition(": ")
    id_type, _, port_id = tlvs.get("Port ID", "").partition(": ")
    if not (chassis_id and port_id and "End of LLDPDU TLV" in text):
        raise Unreadable(f"lldptool printed no whole neighbour: {text.strip()[:200]!r}")
    description = tlvs.get("Port Description") or None
    name = port_name(id_type, port_id, description)
    return (Neighbour(interface, tlvs.get("System Name") or None, chassis_id, name),)
