"""What the InfiniBand leaves' uplinks should be held to: one count where they are alike, or else a plan."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from railcheck.bringup.discover.draft import Entries, Remarks
from railcheck.bringup.discover.layout import Slot
from railcheck.judge.facts import Fleet
from railcheck.judge.facts.caching import if_known
from railcheck.judge.switches.topology import SwitchCable, Topology, whole


@dataclass(frozen=True)
class Uplinks:
    entries: Entries
    """For `fabric`."""
    cables: list[SwitchCable]
    """For the cabling plan."""


def find_uplinks(fleet: Fleet, rails: Sequence[Slot], remarks: Remarks) -> Uplinks:
    topology = if_known(lambda: fleet.once(Topology))
    if topology is None or not topology.cables:
        return Uplinks([], [])
    if not fleet.discovery.is_complete:
        remarks.checks.append("Some InfiniBand devices did not answer, so the draft declares no uplinks.")
        return Uplinks([], [])
    rates = {
        (name, port.label): slot.usual.rate_gbps or 0 for slot in rails for name, port in slot.seen.items()
    }
    of_rails = {
        leaf: gbps
        for leaf, ports in topology.leaves.items()
        if (gbps := sum(rates.get((port.node.name, port.label), 0) for port in ports))
    }
    counts = {topology.uplink_count(leaf) for leaf in of_rails}
    entries: Entries = []
    ratios = [gbps / up for leaf, gbps in of_rails.items() if (up := topology.uplink_gbps[leaf])]
    if ratios and (ratio := math.ceil(median(ratios) * 100) / 100) > 1:
        entries.append(("oversubscription", ratio))
        remarks.checks.append(f"The leaves' uplinks are oversubscribed {ratio:g} to 1. Is that the design?")
    if len(counts) == 1 and 0 not in counts:
        return Uplinks([*entries, ("uplinks", counts.pop())], [])
    if len(counts) > 1:
        remarks.checks.append(
            f"The leaves have {min(counts)} to {max(counts)} uplinks, so the cabling plan lists each that "
            "was seen. Add those that are missing."
        )
    return Uplinks(entries, [cable for cable in topology.cables if of_rails.keys() & map(whole, cable)])
