"""iblinkinfo: every link of the InfiniBand fabric that one port can reach. It needs root."""

import re
from collections.abc import Iterator

from railcheck.tools import Argv, Unreadable
from railcheck.tools.ib_fabric import End, Fabric, Link, join_sightings

_SPEEDS = {
    2.5: "SDR",
    5: "DDR",
    10: "QDR",
    14.0625: "FDR",
    25.78125: "EDR",
    53.125: "HDR",
    106.25: "NDR",
    212.5: "XDR",
}
"""By a lane's signalling rate."""

_NODE = re.compile(r"(?:CA:|Switch: 0x(?P<guid>[0-9a-f]{16})) (?P<description>.*):$")
_PORT = re.compile(
    r"\s*(?:0x(?P<guid>[0-9a-f]{16}) +)?(?P<lid>\d+) +(?P<port>\d{1,3})\[[ \d]*\] ==\( *(?P<width>\d\d?)X +"
    r"(?:(?P<rate>\d+(?:\.\d+)?) Gbps|undefined)(?P<state>.*?)\)==> +"
    r'(?P<far_lid>\d+) +(?P<far_port>\d{1,3})\[[ \d]*\] "(?P<far_description>.*)" \('
)
_DOWN = re.compile(r"Down/.*\)==>")


def argv(hca: str, port: int = 1) -> Argv:
    return ("iblinkinfo", "-C", hca, "-P", str(port))


def parse(text: str) -> Fabric:
    """Ports that are down are left out: an unused port looks the same as one with a dead cable."""
    ports = list(_ports(text))
    # A line names the far end without its GUID, which only that end's own line has.
    known = {(end.description, line["lid"], end.port): end for end, line in ports}
    sightings = []
    for near, line in ports:
        description, port = line["far_description"], int(line["far_port"])
        far = known.get((description, line["far_lid"], port)) or End(None, description, port, None)
        speed = "FDR10" if "FDR10" in line["state"] else _SPEEDS.get(float(line["rate"] or 0))
        sightings.append(Link((near, far), int(line["width"]), speed))
    return join_sightings(sightings, "iblinkinfo")


def _ports(text: str) -> Iterator[tuple[End, re.Match[str]]]:
    node = None
    for line in text.splitlines():
        if header := _NODE.match(line):
            node = header
        elif node and (port := _PORT.match(line)):
            guid = node["guid"] or port["guid"]
            yield End(guid, node["description"], int(port["port"]), "switch" if node["guid"] else "hca"), port
        elif line.strip() and not line.startswith("ibwarn") and not _DOWN.search(line):
            raise Unreadable(f"iblinkinfo printed a broken line: {line[:200]!r}")
