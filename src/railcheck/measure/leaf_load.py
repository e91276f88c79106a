"""What the loads between leaves show of each leaf's uplinks."""

from collections import defaultdict
from collections.abc import Iterator

from railcheck.inventory.ranges import fold
from railcheck.judge.checking import (
    NOT_MADE,
    NotApplicable,
    NotChecked,
    cite_output,
    cite_runs,
    note,
    quantity,
    record_value,
)
from railcheck.judge.records import Request
from railcheck.judge.spines import may_have_spines
from railcheck.judge.switch_fault import SwitchFailure, SwitchFault, SwitchPlace
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.measurement import Measurement
from railcheck.measure.shapes.leaf_to_leaf.rounds import rounds_among
from railcheck.measure.shapes.leaf_to_leaf.running import leaf_rounds, rail_ends

_LEFT_BY_ANOTHER_DESIGN = 0.7
"""At this share or less, an oversubscription that was not declared is likelier than dead links."""


class LeafLoads:
    def __init__(self, judged: JudgedRun) -> None:
        self._judged = judged
        self._loads = [load for loads in leaf_rounds(judged) for load in loads]

    def expect_full(self) -> None:
        __tracebackhide__ = True
        judged = self._judged
        if not self._loads:
            raise self._why_none()
        measured = [load for load in self._loads if self._gbps(load) is not None]
        short = [load for load in measured if judged.latest_grade(load) == "bad"]
        cite_runs(attempt.run for load in short or measured for attempt in judged.attempts(load))
        if measured:
            worst = min(measured, key=self._share)
            limit = judged.limits(worst)[0]
            record_value("the least sum", self._gbps(worst), limit.value, unit="Gb/s", source=limit.source)
        if short:
            for node, output in judged.attempts(worst)[-1].outputs.values():
                cite_output(node, output)
            raise SwitchFailure(list(self._faults(short, [load for load in measured if load not in short])))
        for load in self._loads:
            if load not in measured:
                self._refuse(load)
            elif judged.grade(judged.attempts(load)[0]) == "bad":
                note(f"Passed on retest: from {' to '.join(self._leaves(load))}")
        if unloaded := self._seen_leaves() - {
            None,
            *(leaf for load in measured for leaf in self._leaves(load)),
        }:
            note(f"Too few sound ports, or no other leaf on its rail, to load {fold(filter(None, unloaded))}")

    def _faults(self, short: list[Request], full: list[Request]) -> Iterator[SwitchFault]:
        """A leaf is cleared by carrying elsewhere as much as it was asked to."""
        carried: defaultdict[str, float] = defaultdict(float)
        for load in full:
            for leaf in self._leaves(load):
                carried[leaf] = max(carried[leaf], self._gbps(load) or 0)
        blamed: defaultdict[frozenset[str], list[Request]] = defaultdict(list)
        for load in short:
            both, floor = self._leaves(load), self._judged.limits(load)[0].value
            blamed[frozenset([leaf for leaf in both if carried[leaf] < floor] or both)].append(load)
        alone = {leaf for leaves in blamed if len(leaves) == 1 for leaf in leaves}
        causes = {
            leaves: "congestion"
            if max(map(self._share, loads)) <= _LEFT_BY_ANOTHER_DESIGN
            else "switch-link-down"
            for leaves, loads in blamed.items()
            if len(leaves) == 1 or leaves.isdisjoint(alone)
        }
        if not full and len(causes) > 1:  # No leaf is whole, so they share their fault.
            everyone = frozenset().union(*causes)
            causes, blamed[everyone] = {everyone: next(iter(causes.values()))}, short[:2]
        for leaves, cause in causes.items():
            told = "; ".join(map(self._figure, blamed[leaves]))
            told += "; no third leaf tells which lacks uplinks" * (len(leaves) == 2)
            yield SwitchFault(
                cause, told, tuple(map(SwitchPlace, sorted(leaves))), suspected=True, from_load=True
            )

    def _figure(self, load: Request) -> str:
        sender, receiver = self._leaves(load)
        return (
            f"{len(load.nodes) // 2} ports of {sender} together reach {quantity(self._gbps(load), 'Gb/s')} "
            f"to {receiver}, {self._share(load):.0%} of what is due"
        )

    def _refuse(self, load: Request) -> None:
        """With the reason that it gave no figure."""
        __tracebackhide__ = True
        Measurement(self._judged, [load]).expect_within_limits()

    def _why_none(self) -> NotApplicable | NotChecked:
        judged = self._judged
        if None in self._seen_leaves() and may_have_spines(judged.inventory):
            return NotChecked("neither LLDP nor a cabling plan tells the ports' leaves", cause=NOT_MADE)
        if rounds_among(judged.readiness, rail_ends(judged)):
            return NotChecked(
                "no two leaves of a rail have two ports each whose writes passed", cause=NOT_MADE
            )
        return NotApplicable("no rail has two leaves with two ports each")

    def _seen_leaves(self) -> set[str | None]:
        return set(map(self._judged.readiness.leaf, rail_ends(self._judged)))

    def _leaves(self, load: Request) -> list[str]:
        return [self._judged.readiness.leaf(end) or "" for end in load.ends[:2]]

    def _gbps(self, load: Request) -> float | None:
        values = (self._judged.result(attempt).value for attempt in reversed(self._judged.attempts(load)))
        return next((value for value in values if value is not None), None)

    def _share(self, load: Request) -> float:
        return (self._gbps(load) or 0) / (self._judged.limits(load)[0].ceiling or 1)
