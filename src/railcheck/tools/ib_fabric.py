"""An InfiniBand fabric as a list of cables."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from railcheck.tools import Unreadable

Kind = Literal["switch", "hca", "router"]

# Nominal, as in a port's `rate` in sysfs.
_LANE_GBPS = {
    "SDR": 2.5,
    "DDR": 5,
    "QDR": 10,
    "FDR10": 10,
    "FDR": 14,
    "EDR": 25,
    "HDR": 50,
    "NDR": 100,
    "XDR": 200,
}


@dataclass(frozen=True, slots=True)
class End:
    guid: str
    """Sixteen hex digits."""
    description: str
    port: int
    kind: Kind


@dataclass(frozen=True, slots=True)
class Link:
    ends: tuple[End, End]
    """An HCA comes before its switch."""
    width: int | None
    speed: str | None
    """Of one lane: `HDR`, `NDR`."""

    @property
    def gbps(self) -> float | None:
        lane = _LANE_GBPS.get(self.speed or "")
        return float(self.width * lane) if self.width and lane else None


@dataclass(frozen=True, slots=True)
class Fabric:
    links: tuple[Link, ...]
    complete: bool
    """Each link was reported from both ends. If not, some are missing, perhaps the bad one."""


def join_sightings(sightings: Iterable[Link], tool: str) -> Fabric:
    """Merge the two reports of each link."""
    links: dict[frozenset[End], Link] = {}
    seen: Counter[frozenset[End]] = Counter()
    for link in sightings:
        key = frozenset(link.ends)
        seen[key] += 1
        if key not in links:
            near, far = link.ends
            links[key] = Link((far, near), link.width, link.speed) if far.kind == "hca" else link
    if not links:
        raise Unreadable(f"{tool} lists no link")
    return Fabric(tuple(links.values()), all(count == 2 for count in seen.values()))
