"""An InfiniBand fabric as a list of cables."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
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
    lid: int = field(default=0, compare=False)

    @property
    def place(self) -> tuple[str, int]:
        """What tells it from every other. A name map may rename a device in one of its sightings only."""
        return self.guid, self.port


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
    """Otherwise some links are missing, perhaps the bad one."""


def join_sightings(sightings: Iterable[Link | None], tool: str, *, timed_out: bool) -> Fabric:
    """Merge the two reports of each link. None stands for one that could not be read."""
    links: dict[frozenset[tuple[str, int]], Link] = {}
    seen: Counter[frozenset[tuple[str, int]]] = Counter()
    unread = 0
    for link in sightings:
        if link is None:
            unread += 1
            continue
        near, far = link.ends
        key = frozenset((near.place, far.place))
        seen[key] += 1
        # An HCA's own record does not give its LID, where its switch's does.
        if key not in links or links[key].gbps is None or (far.kind == "hca" and link.gbps):
            links[key] = Link((far, near), link.width, link.speed) if far.kind == "hca" else link
    if not links:
        raise Unreadable(f"{tool} lists no link")
    # An unread report loses nothing where the link's other end has reported it.
    seen_once = sum(count == 1 for count in seen.values())
    return Fabric(tuple(links.values()), seen_once == unread and not timed_out)
