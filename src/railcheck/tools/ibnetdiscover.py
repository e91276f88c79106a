"""ibnetdiscover: every link of the InfiniBand fabric that one port can reach. It needs root."""

import re
from collections.abc import Iterator

from railcheck.tools import Argv, Unreadable
from railcheck.tools.ib_fabric import End, Fabric, Kind, Link, join_sightings

_KINDS: dict[str, Kind] = {
    "S": "switch",
    "H": "hca",
    "R": "router",
    "SW": "switch",
    "CA": "hca",
    "RT": "router",
}
_RATE = r"(?P<width>\d\d?|\?+)x ?(?P<speed>FDR10|[A-Z]DR|\?+)"

_NODE = re.compile(r'(?:Switch|Ca|Rt)\s+\d+ "([SHR])-([0-9a-f]{16})"\s+# "(.*)"')
_PORT = re.compile(
    r'\[(?P<port>\d{1,3})\][^"]*"(?P<kind>[SHR])-(?P<guid>[0-9a-f]{16})"\[(?P<far_port>\d{1,3})\]'
    rf'[^"]*"(?P<description>.*)" lid \d+ {_RATE}'
)

_ROW_END = r"(SW|CA|RT) +\d+ +(\d{1,3}) 0x([0-9a-f]{16})"
_ROW = re.compile(rf"{_ROW_END} {_RATE} - {_ROW_END} \( '(.*)' - '(.*)' \)")
_UNCONNECTED_ROW = re.compile(rf"{_ROW_END} {_RATE} +'.*'")


def argv(hca: str, port: int = 1) -> Argv:
    # The default port is the first active one, which may be on the storage fabric.
    return ("ibnetdiscover", "-C", hca, "-P", str(port))


def parse(text: str) -> Fabric:
    """Reads the topology file, which has node GUIDs, and the table of `-p`, which has port GUIDs."""
    return join_sightings(_sightings(text), "ibnetdiscover")


def _sightings(text: str) -> Iterator[Link]:
    node = None
    for line in text.splitlines():
        if line.startswith("["):
            port = _PORT.match(line)
            if not port or not node:
                raise _broken(line)
            near = End(node[2], node[3], int(port["port"]), _KINDS[node[1]])
            far = End(port["guid"], port["description"], int(port["far_port"]), _KINDS[port["kind"]])
            yield _link(near, far, port)
        elif line.startswith(("SW ", "CA ", "RT ")):
            if row := _ROW.match(line):
                kind, number, guid, _, _, far_kind, far_number, far_guid, name, far_name = row.groups()
                near = End(guid, name, int(number), _KINDS[kind])
                yield _link(near, End(far_guid, far_name, int(far_number), _KINDS[far_kind]), row)
            elif not _UNCONNECTED_ROW.match(line):
                raise _broken(line)
        elif not line.startswith(("#", "ibwarn")):
            # Ports follow their node directly; any other line ends its record.
            node = _NODE.match(line)


def _link(near: End, far: End, rate: re.Match[str]) -> Link:
    width, speed = rate["width"], rate["speed"]
    return Link((near, far), None if "?" in width else int(width), None if "?" in speed else speed)


def _broken(line: str) -> Unreadable:
    return Unreadable(f"ibnetdiscover printed a broken line: {line[:200]!r}")
