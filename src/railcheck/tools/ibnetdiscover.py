"""ibnetdiscover: every link of the InfiniBand fabric that one port can reach. It needs root."""

import re
from collections.abc import Iterator

from railcheck.tools import Argv
from railcheck.tools.ib_fabric import End, Fabric, Kind, Link, join_sightings

_KINDS: dict[str, Kind] = {
    "S": "switch",
    "H": "hca",
    "R": "router",
    "SW": "switch",
    "CA": "hca",
    "RT": "router",
}
_RATE = r"(?:(?P<width>\d\d?)x|\?\?x?) ?(?:(?P<speed>FDR10|[A-Z]DR)|\?+)"
_NO_ANSWER = re.compile(r"bad status \d+|timed out|(?:send|recv|_do_madrpc) failed")

_NODE = re.compile(r'(?:Switch|Ca|Rt)\s+\d+ "([SHR])-([0-9a-f]{16})"\s+# "(.*)"(?:.* lid (\d+))?')
_PORT = re.compile(
    r'\[(?P<port>\d{1,3})\][^"]*"(?P<kind>[SHR])-(?P<guid>[0-9a-f]{16})"\[(?P<far_port>\d{1,3})\]'
    rf'[^"]*"(?P<description>.*)" lid (?P<lid>\d+) {_RATE}'
)

_ROW_END = r"(SW|CA|RT) +\d+ +(\d{1,3}) 0x([0-9a-f]{16})"
_ROW = re.compile(rf"{_ROW_END} {_RATE} - {_ROW_END} \( '(.*)' - '(.*)' \)")
_UNCONNECTED_ROW = re.compile(rf"{_ROW_END} {_RATE} +'.*'")


def argv(hca: str, port: int = 1) -> Argv:
    # The default port is the first active one, which may be on the storage fabric.
    return ("ibnetdiscover", "-C", hca, "-P", str(port))


def parse(text: str) -> Fabric:
    """Reads the topology file, which has node GUIDs, and the table of `-p`, which has port GUIDs.

    Give it stderr too: a device that does not answer is only named there, and the exit code is 0.
    """
    return join_sightings(_sightings(text), "ibnetdiscover", timed_out=has_timed_out(text))


def has_timed_out(text: str) -> bool:
    """Of any tool that sweeps the fabric."""
    # A line with quotes holds a description, which anyone may have set.
    return any(_NO_ANSWER.search(line) for line in text.splitlines() if '"' not in line)


def _sightings(text: str) -> Iterator[Link | None]:
    node = None
    for line in text.splitlines():
        if line.startswith("["):
            port = _PORT.match(line)
            yield _of_port(node, port) if node and port else None
        elif line.startswith(("SW ", "CA ", "RT ")):
            if not _UNCONNECTED_ROW.match(line):
                yield _of_row(row) if (row := _ROW.match(line)) else None
        elif not line.startswith(("#", "ibwarn")):
            # Ports follow their node directly; any other line ends its record.
            node = _NODE.match(line)


def _of_port(node: re.Match[str], port: re.Match[str]) -> Link:
    near = End(node[2], node[3], int(port["port"]), _KINDS[node[1]], int(node[4] or 0))
    far = End(
        port["guid"], port["description"], int(port["far_port"]), _KINDS[port["kind"]], int(port["lid"])
    )
    return _link(near, far, port)


def _of_row(row: re.Match[str]) -> Link:
    kind, number, guid, _, _, far_kind, far_number, far_guid, name, far_name = row.groups()
    near = End(guid, name, int(number), _KINDS[kind])
    return _link(near, End(far_guid, far_name, int(far_number), _KINDS[far_kind]), row)


def _link(near: End, far: End, rate: re.Match[str]) -> Link:
    return Link((near, far), int(rate["width"]) if rate["width"] else None, rate["speed"])
