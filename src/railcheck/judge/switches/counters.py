"""How the error counters of InfiniBand switch ports changed under one run's load."""

from collections.abc import Iterator, Mapping

from railcheck.judge.checking import NotChecked, note
from railcheck.judge.facts import Fleet, keys
from railcheck.judge.facts.evidence import Evidence, unreadable
from railcheck.judge.records import NodeRecord
from railcheck.judge.switch_fault import SwitchFault, SwitchPlace
from railcheck.judge.switches.links import DOWN
from railcheck.judge.switches.topology import Topology
from railcheck.tools import ibqueryerrors
from railcheck.tools.ibqueryerrors import LINK_DOWNED, Place, Report

_MOST_NOTED = 5


def read_counters(records: Mapping[str, NodeRecord]) -> Report:
    """Of all subnets together."""
    reports = [
        Evidence(name, record).parse(key, ibqueryerrors.parse, any_exit=True)
        for name, record in records.items()
        for key in record.outputs
        if key.startswith(keys.SWITCH_COUNTERS)
    ]
    if not reports:
        raise unreadable("the switches' counters were not read on both sides of the load")
    return Report(
        {place: counts for report in reports for place, counts in report.counts.items()},
        {place: name for report in reports for place, name in report.stuck.items()},
        sum(report.devices for report in reports),
        all(report.complete for report in reports),
    )


class CounterRise:
    """Ports that lead to other devices than switches and rails are no business of the run's."""

    def __init__(
        self, fleet: Fleet, before: Mapping[str, NodeRecord], after: Mapping[str, NodeRecord]
    ) -> None:
        self._topology = fleet.once(Topology)
        self._before, self._after = read_counters(before), read_counters(after)

    def faults(self) -> Iterator[SwitchFault]:
        for cable in self._topology.cables:
            rises = {end: rise for end in cable if (rise := self._rise(end))}
            if rises:
                only_dropped = all(rise.keys() == {LINK_DOWNED} for rise in rises.values())
                told = "; ".join(f"at {end}, {_in_words(rise)}" for end, rise in rises.items())
                message = f"{cable[0]} to {cable[1]} counted errors under load: {told}"
                yield SwitchFault(DOWN if only_dropped else "switch-link-errors", message, cable)
        for end, port in self._topology.ports.items():
            # A node sees for itself that its link dropped, and knows whether it rebooted.
            if (rise := self._rise(end)) and LINK_DOWNED not in rise:
                message = f"{end}, which {port.subject} sends to, counted errors: {_in_words(rise)}"
                yield SwitchFault("link-errors", message, at=port.subject)

    def require_all_counted(self) -> None:
        if not all(side.complete and side.devices >= len(self._topology.switches) for side in self._sides):
            raise unreadable("some switches did not answer ibqueryerrors")
        for end in self._ends:
            first, last = (side.counts.get(_place(end), {}) for side in self._sides)
            if name := self._before.stuck.get(_place(end)):
                message = f"{name} of {end} is stuck at its maximum; clear it with `ibqueryerrors -k`"
                raise NotChecked(message, cause="switch-counter-stuck")
            if any(last.get(name, 0) < count for name, count in first.items()):
                raise unreadable(f"the counters of {end} were reset during the run")

    def note_old_counts(self) -> None:
        old = {end: counts for end in self._ends if (counts := self._before.counts.get(_place(end)))}
        # Each reboot of a node takes its links down.
        old = {end: counts for end, counts in old.items() if counts.keys() != {LINK_DOWNED}}
        for end in sorted(old, key=lambda end: -sum(old[end].values()))[:_MOST_NOTED]:
            told = ", ".join(f"{name} {count:,}" for name, count in old[end].items())
            note(f"{end} had counted errors before the load: {told}")

    @property
    def _sides(self) -> tuple[Report, Report]:
        return self._before, self._after

    @property
    def _ends(self) -> list[SwitchPlace]:
        return [*(end for cable in self._topology.cables for end in cable), *self._topology.ports]

    def _rise(self, end: SwitchPlace) -> dict[str, int]:
        first, last = (side.counts.get(_place(end)) for side in self._sides)
        if not last or not (first or self._before.complete):  # It may have had them before.
            return {}
        rises = {name: count - (first or {}).get(name, 0) for name, count in last.items()}
        return {name: rise for name, rise in rises.items() if rise > 0}


def _place(end: SwitchPlace) -> Place:
    return (end.guid or "").removeprefix("0x"), int(end.port or 0)


def _in_words(rise: Mapping[str, int]) -> str:
    return ", ".join(f"{name} rose by {count:,}" for name, count in rise.items())
