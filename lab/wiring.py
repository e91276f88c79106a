"""How the guests are cabled. `lab/run` builds the network from the same file."""

import csv
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Port:
    node: str
    hca: str
    netdev: str
    address: str
    bridge: str
    switch: str
    port: str
    """The switch's port, which is a tap of this name."""
    mtu: str
    mbps: str
    """The rate that the switch holds this port to, in each direction."""


_ROWS = csv.DictReader(Path(__file__).with_name("wiring.csv").read_text().splitlines())
PORTS = {(row["node"], row["hca"]): Port(**row) for row in _ROWS}
NODES = tuple(dict.fromkeys(node for node, _ in PORTS))
