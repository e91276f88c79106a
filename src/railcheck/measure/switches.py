"""The assertions on what lies between the nodes."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

from railcheck.judge.catalogue import perftest
from railcheck.judge.checking import NotApplicable, NotChecked, cite_runs, new_trail
from railcheck.judge.facts.evidence import unreadable
from railcheck.judge.load import Run
from railcheck.judge.state import loaded_by
from railcheck.judge.subject import Subject
from railcheck.judge.switch_fault import SwitchFailure, SwitchFault
from railcheck.judge.switches import links
from railcheck.judge.switches.counters import CounterRise
from railcheck.judge.switches.topology import Topology, unseen_rails, whole
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.leaf_load import LeafLoads


class Switches:
    def __init__(self, judged: JudgedRun) -> None:
        self._judged = judged
        self._fleet = judged.fleet

    def expect_sound_links(self) -> None:
        """No link between InfiniBand switches is slow or missing, and no leaf is cut off."""
        __tracebackhide__ = True
        fleet, baseline = self._fleet, self._judged.baseline
        faults = links.slow_links(fleet)
        if fleet.discovery.is_complete:
            faults += links.missing_links(fleet, baseline.switch_links if baseline else ())
        if faults:
            raise SwitchFailure(faults)
        fleet.discovery.require_complete()
        if unseen := unseen_rails(fleet):
            raise unreadable(f"the fabric's discovery lacks {len(unseen)} ports, such as {unseen[0].subject}")
        if not fleet.discovery.between_switches:
            raise NotApplicable("the fabric has no link between switches")

    def expect_no_errors(self) -> None:
        """No switch port counted errors under any load that still stands."""
        __tracebackhide__ = True
        loaded, wrote = self._loads()
        for run in sorted(loaded, key=lambda run: (run is not None, -(run or 0))):
            with suppress(NotChecked):
                if faults := self._standing_faults(run, loaded[run]):
                    cite_runs([run])
                    raise SwitchFailure(faults)
        if not wrote:
            raise NotApplicable("no transfer ran")
        cite_runs(wrote)
        for run in wrote:
            rise = self._rise(run)
            rise.require_all_counted()
            rise.note_old_counts()

    def expect_full_leaves(self) -> None:
        """With all its ports sending to another leaf, or receiving from one, each leaf carries their sum."""
        __tracebackhide__ = True
        LeafLoads(self._judged).expect_full()

    def counted_all(self, run: Run) -> bool:
        """Whether that run's readings can show that no error rose."""
        with new_trail(), suppress(NotChecked):
            self._rise(run).require_all_counted()
            return True
        return False

    def _rise(self, run: Run) -> CounterRise:
        fleet, readings = self._judged.fleet_of(run), self._judged.records.of_run(run)
        return CounterRise(fleet, readings["before"], readings["after"])

    def _loads(self) -> tuple[dict[Run, set[Subject]], set[Run]]:
        """What each run loaded, and the runs that took part in the writes."""
        judged, loaded, wrote = self._judged, defaultdict(set), set()
        for request in judged.records.attempts:
            for attempt in judged.attempts(request) if len(request.nodes) > 1 else ():
                loaded[attempt.run].update(loaded_by(judged.inventory, request))
                if request.benchmark == perftest.WRITE.name:
                    wrote.add(attempt.run)
        return loaded, wrote

    def _standing_faults(self, run: Run, loaded: Collection[Subject]) -> list[SwitchFault]:
        """A switch is mended without a trace, so only loading its leaf anew clears an earlier run's fault."""
        faults, leaves = list(self._rise(run).faults()), self._judged.fleet_of(run).once(Topology).leaves

        def stands(fault: SwitchFault) -> bool:
            ports = [port.subject for place in fault.places for port in leaves.get(whole(place), ())]
            ports += [fault.at] if fault.at else []
            return not ports or any(port in loaded for port in ports)

        return faults if run is None else list(filter(stands, faults))
