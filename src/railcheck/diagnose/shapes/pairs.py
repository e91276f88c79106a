"""The leads that a failed transfer points to."""

from collections import Counter

from railcheck.diagnose.causes.cause import Effect
from railcheck.diagnose.leads import Lead, Leads
from railcheck.inventory.ranges import fold
from railcheck.judge.benchmark import PortPairs
from railcheck.judge.catalogue import BENCHMARKS
from railcheck.judge.catalogue.perftest import WRITE
from railcheck.judge.checking import quantity
from railcheck.judge.records import End, Request
from railcheck.judge.subject import Subject
from railcheck.measure.shapes.pairs.outcomes import PairOutcomes, Role
from railcheck.measure.shapes.pairs.suspects import Proof, Suspects

_FEWEST_FOR_A_PATTERN = 3
"""Ports of a leaf, a rail or a node that must all fail before the whole is blamed."""
_FEWEST_TO_CONFIRM_A_RAIL = 8
_WITHIN_A_LEAF = (
    "Both ports are on one leaf, so no uplink is involved. Read that leaf's counters and settings for them."
)
_PLACE_IT_FIRST = (
    "A virtual machine may not show which CPUs are near an HCA, so first give the rail's `cpus`."
)


class PairBlame:
    def __init__(self, leads: Leads, suspects: Suspects) -> None:
        self._leads = leads
        self._suspects = suspects
        self._judged = suspects.judged
        self._readiness = suspects.judged.readiness
        self._by_pair: dict[tuple[End, ...], list[Lead]] = {}
        self._by_leaf: dict[str, Lead] = {}
        self._links: dict[End, Lead] = {}
        self._undecided: set[Lead] = set()
        """Leads that only list candidates, and so explain nothing else."""
        self._failing_nodes = {
            name: Counter(rail for _, rail in outcomes.failed)
            for name, outcomes in suspects.by_benchmark.items()
        }
        self._retried_leaves = {
            self._readiness.leaf(end)
            for request in self._judged.measured(PortPairs)
            if len(attempts := self._judged.records.attempts[request]) > 1
            and attempts[-1].purpose == "retest"
            if self._judged.latest_grade(request) == "good"
            for end in request.ends
        }
        """Leaves on which a failed pair passed once it had the uplinks to itself."""
        self._failing_within = {
            outcomes.leaf(failure.ends[0])
            for outcomes in suspects.by_benchmark.values()
            for failure in outcomes.failures
            if not outcomes.crosses_leaves(failure) and not suspects.explains(failure)
        }

    def leads_for(self, transfer: Request) -> list[Lead]:
        """Ask in the order of the benchmarks, since the first one's retests answer for the rest."""
        behind = self._failures_behind(transfer) if self._suspects.explains(transfer) else ()
        return [lead for failure in (transfer, *behind) for lead in self._own_leads(failure)]

    def _own_leads(self, transfer: Request) -> list[Lead]:
        outcomes, pair = self._suspects.by_benchmark[transfer.benchmark], transfer.ends
        found = self._proven(outcomes, transfer) or self._by_pair.get(pair)
        if not found:
            found = [self._unproven(outcomes, transfer)]
            self._undecided.update(found)
        self._by_pair.setdefault(pair, found)
        return found

    def _failures_behind(self, transfer: Request) -> list[Request]:
        """A bad port's partner that then failed with others too, though too seldom to be proved bad."""
        outcomes = self._suspects.by_benchmark[transfer.benchmark]
        return [
            failure
            for role, end in enumerate(transfer.ends)
            if not outcomes.is_good(end, role)
            for failure in self._suspects.all_failures_of(end, transfer.benchmark)
            if not self._suspects.explains(failure)
        ]

    def port_lead(self, end: End) -> Lead:
        """For a port that transfers or its PCIe link have proved faulty."""
        port, proof = self._readiness.port(end), self._suspects.ports.get(end)
        benchmark = proof.benchmark if proof else WRITE.name
        sure = proof is None or proof.fails_alone
        lead = next(iter(self._static(end, benchmark)), None) or self._measured(end, benchmark, sure=sure)
        if proof:
            # Failing with good partners shows that the port has a fault, but not whose a shared address is.
            lead.confirmed |= sure and lead.cause_id != "duplicate-ip"
            lead.also_read |= dict.fromkeys(map(self._subject, sorted(proof.witnesses)))
            lead.observe(self._figures(end, benchmark), port.node.name)
            if not sure:
                lead.observe("No pair was tried alone, so a leaf may only have too few uplinks")
        return lead

    def passes_all(self, end: End) -> bool:
        """The port has taken part in transfers, and failed none."""
        tried = self._suspects.by_benchmark.values()
        has_passed = any(outcomes.is_good(end, role) for outcomes in tried for role in (0, 1))
        return has_passed and not any(end in outcomes.failed for outcomes in tried)

    def _proven(self, outcomes: PairOutcomes, transfer: Request) -> list[Lead]:
        problem = self._judged.first_failure(transfer).problem
        if problem and problem.at:
            return [self._leads.about(problem.cause, subject, confirmed=True) for subject in problem.at]
        pair = transfer.ends
        both_cleared = all(outcomes.is_good(end, role) for role, end in enumerate(pair))
        found = []
        for role, end in enumerate(pair):
            own = []
            if end in self._suspects.ports:
                own = [self.port_lead(end)]
            elif both_cleared or not outcomes.is_good(end, role):
                own = self._static(end, transfer.benchmark)
            if not own and (leaf := self._readiness.leaf(end)) in self._suspects.leaves:
                own = [self._leaf(leaf or "")]
            found += own
        return found

    def _static(self, end: End, benchmark: str) -> list[Lead]:
        """What the checks say is wrong with this port, its GPU or its node."""
        port, outcomes = self._readiness.port(end), self._suspects.by_benchmark[benchmark]
        name, on_gpu = port.node.name, BENCHMARKS[benchmark].uses_gpus
        effect: Effect = "gpudirect" if on_gpu else "rdma"
        subjects = [port.subject, *(Subject(name, gpu=gpu) for gpu in port.spec.gpus[:1])]
        # ACS is found for the node, yet may lie on one GPU's path only.
        subjects += [Subject(name)] if on_gpu else []
        known = [lead for subject in subjects for lead in self._leads.breaking(effect, subject)]
        # Any other fault of the whole node would fail its other ports too.
        others = ((name, rail) for rail in range(len(port.node.rails)) if rail != end[1])
        if not any(outcomes.is_good(other, role) for other in others for role in (0, 1)):
            on_node = self._leads.on_node(name)
            known += [lead for lead in on_node if lead.cause.part == "node" and effect in lead.breaks]
        return [lead for lead in known if lead not in self._undecided][:1]

    def _measured(self, end: End, benchmark: str, *, sure: bool) -> Lead:
        name, port = end[0], self._readiness.port(end)
        ends = [(name, rail) for rail in range(len(port.node.rails))]
        cards = set(map(self._readiness.pcie_link, ends))
        if len(cards) >= _FEWEST_FOR_A_PATTERN and all(each in self._suspects.ports for each in ends):
            return self._leads.about("node-slow", Subject(name), confirmed=sure)
        failures = self._suspects.failures_of(end, benchmark)
        has_value = any(self._judged.first_failure(failure).value is not None for failure in failures)
        # From GPU memory, a transfer can fail outright on a port that carries all other traffic.
        declared = BENCHMARKS[benchmark]
        cause = declared.cause if has_value or declared.uses_gpus else "port-no-traffic"
        return self._leads.about(cause, port.subject, confirmed=sure)

    def _leaf(self, leaf: str) -> Lead:
        proof = self._suspects.leaves[leaf]
        if leaf not in self._by_leaf:
            # A port with a fault of its own says nothing about its switch.
            ports = [end for end in proof.ports if not self._static(end, proof.benchmark)]
            self._by_leaf[leaf] = self._whole_rack(ports) or self._one_leaf(leaf, proof, ports)
        return self._by_leaf[leaf]

    def _whole_rack(self, ports: list[End]) -> Lead | None:
        """Several switches hardly fail at once, whereas a rack's nodes share their BIOS and image."""
        names = dict.fromkeys(name for name, _ in ports)
        leaves = set(map(self._readiness.leaf, self._readiness.rail_ends(names)))
        if len(leaves) < 2 or not leaves <= self._suspects.leaves.keys():
            return None
        lead = self._leads.keyed(("rack", frozenset(leaves)), "rack-slow", map(Subject, names))
        lead.observe(f"These nodes fail with good partners through each of {fold(filter(None, leaves))}")
        return lead

    def _one_leaf(self, leaf: str, proof: Proof, ports: list[End]) -> Lead:
        outcomes, title = (
            self._suspects.by_benchmark[proof.benchmark],
            BENCHMARKS[proof.benchmark].title,
        )
        few = len(ports) < _FEWEST_FOR_A_PATTERN  # Two bad ports would look the same.
        from_gpus = BENCHMARKS[proof.benchmark].uses_gpus
        lead = self._leads.keyed(
            ("leaf", leaf), "leaf-slow", map(self._subject, ports) if few or from_gpus else ()
        )
        lead.switches[leaf] = None
        lead.confirmed = proof.fails_alone and not few and not from_gpus
        lead.also_read |= dict.fromkeys(map(self._subject, (*ports, *sorted(proof.witnesses))))
        within = "pass among themselves, but fail" if leaf in outcomes.working_leaves else "fail"
        lead.observe(f"{len(ports)} ports on this leaf {within} {title} with good partners on other leaves")
        failures = [each for end in ports for each in self._suspects.failures_of(end, proof.benchmark)]
        if values := [v for each in failures if (v := self._judged.first_failure(each).value) is not None]:
            served = (
                f"{fold(name for name, _ in ports)} on {fold(self._subject(end).hca or '' for end in ports)}"
            )
            unit = BENCHMARKS[proof.benchmark].unit
            lead.observe(f"They are {served}, and reach {min(values):.4g} to {max(values):.4g} {unit}")
        if from_gpus:
            lead.observe("Only test_write could show that the switch is at fault, and not the GPUs' paths")
        elif not proof.fails_alone:
            lead.observe("No pair was tried alone, so the leaf may only have too few uplinks")
        return lead

    def _unproven(self, outcomes: PairOutcomes, transfer: Request) -> Lead:
        pair = transfer.ends
        failing = self._failing_nodes[transfer.benchmark][transfer.rails[0]]
        if transfer.rails[0] not in outcomes.working_rails and failing >= _FEWEST_FOR_A_PATTERN:
            return self._rail(outcomes, transfer, failing)
        cleared = all(outcomes.is_good(end, role) for role, end in enumerate(pair))
        if self._suspects.unsteady_leaves.intersection(map(outcomes.leaf, pair)):
            return self._unsteady(outcomes, transfer)
        return self._link(outcomes, transfer, cleared=cleared)

    def _rail(self, outcomes: PairOutcomes, transfer: Request, failing: int) -> Lead:
        rail, problem = transfer.rails[0], self._judged.first_failure(transfer).problem
        whole = not outcomes.working_rails and len(self._failing_nodes[transfer.benchmark]) > 1
        cause = problem.cause if problem else "fabric-slow" if whole else "rail-slow"
        cause = "cross-rail-unreachable" if problem and len(set(transfer.rails)) > 1 else cause
        few = failing < _FEWEST_TO_CONFIRM_A_RAIL and not whole  # Each of a few ports may have its own fault.
        lead = self._leads.keyed(
            (cause, None if whole else rail), cause, map(self._subject, transfer.ends * few)
        )
        lead.rails[rail] = None
        lead.switches |= {leaf: None for end in transfer.ends if not whole and (leaf := outcomes.leaf(end))}
        lead.confirmed = not (whole or few or problem) and bool(outcomes.working_rails)
        if all(
            port.node.is_virtual and not port.spec.cpus for port in map(self._readiness.port, transfer.ends)
        ):
            lead.confirmed = False
            lead.advice = f"{_PLACE_IT_FIRST} {lead.cause.advice}"
        title = BENCHMARKS[transfer.benchmark].title
        lead.observe(f"No pair passes {title}, so there is no good partner to tell the ports apart")
        if len(lead.seen) == 1:
            lead.observe(f"For example, {self._figure(transfer)}")
        return lead

    def _unsteady(self, outcomes: PairOutcomes, transfer: Request) -> Lead:
        """Many ports of a leaf fail, yet the leaf itself was not proved faulty."""
        pair = transfer.ends
        leaves = [
            leaf for end in pair if (leaf := outcomes.leaf(end)) in self._suspects.unsteady_leaves and leaf
        ]
        if within := [leaf for leaf in leaves if leaf in self._failing_within]:
            key, cause, leaves = "within", "leaf-slow", within
            seen = "Many ports fail, some within the leaf: it wavers, or has several bad ports"
        elif self._retried_leaves.issuperset(leaves):
            key, cause = "shared", "congestion"
            seen = "Pairs fail while they share the uplinks, and pass within a leaf or when they run alone"
        else:
            key, cause, leaves = "between", "leaf-slow", list(filter(None, map(outcomes.leaf, pair)))
            seen = "Transfers between these leaves fail, and no third leaf tells which is at fault"
        doubtful = (end for end in pair if outcomes.leaf(end) in leaves and self._stands_out(end, key))
        lead = self._leads.keyed(("unsteady", key), cause, map(self._subject, doubtful))
        lead.switches |= dict.fromkeys(leaves)
        lead.observe(seen)
        return lead

    def _stands_out(self, end: End, pattern: str) -> bool:
        """A port that could be the cause instead of its leaf."""
        return pattern == "within" or end in self._suspects.doubtful_ports

    def _link(self, outcomes: PairOutcomes, transfer: Request, *, cleared: bool) -> Lead:
        pair, problem = transfer.ends, self._judged.first_failure(transfer).problem
        only_each_other = all(len({partner for _, partner in outcomes.failed[end]}) == 1 for end in pair)
        cause = "fabric-routing-collision" if cleared and only_each_other else "link-slow"
        cause = problem.cause if problem else cause
        # Failures that share a port may share their cause, so they stay together.
        known = [self._links[end] for end in pair if end in self._links]
        lead = known[0] if known else self._leads.keyed(("link", pair), cause)
        if (
            cause == "fabric-routing-collision"
            and outcomes.leaf(pair[0])
            and not outcomes.crosses_leaves(transfer)
        ):
            lead.advice = _WITHIN_A_LEAF
        for other in known[1:]:
            self._leads.merge(lead, other)
            self._links = {end: lead if each is other else each for end, each in self._links.items()}
            self._by_pair = {key: [lead] if each == [other] else each for key, each in self._by_pair.items()}
        for role, end in enumerate(pair):
            self._links[end] = lead
            if cleared or not self._is_sound(outcomes, end, role):
                self._leads.add_subject(lead, self._subject(end))
        lead.observe(self._figure(transfer))
        lead.observe(self._why_undecided(cleared=cleared))
        return lead

    def _is_sound(self, outcomes: PairOutcomes, end: End, role: Role) -> bool:
        """It has passed, and has failed with no partner but one that never passed and failed again."""
        partners = {partner for _, partner in outcomes.failed[end]}
        return outcomes.is_good(end, role) and len(partners) == 1 and len(outcomes.failed[partners.pop()]) > 2

    def _why_undecided(self, *, cleared: bool) -> str:
        if cleared:
            return "Both ends pass with other partners, so it is the path between them, or it comes and goes"
        if len(self._judged.scope.loadable) <= 2:
            return "With two nodes there is no third to test either end against"
        return "No two good partners could be tried, so the evidence cannot tell the ends apart"

    def _figures(self, end: End, benchmark: str) -> str:
        shown = "; ".join(map(self._figure, self._suspects.failures_of(end, benchmark)))
        return f"{shown}. These partners pass with other ports"

    def _figure(self, transfer: Request) -> str:
        result, benchmark = self._judged.first_failure(transfer), BENCHMARKS[transfer.benchmark]
        what = result.problem.message if result.problem else quantity(result.value, benchmark.unit)
        sender, receiver = map(self._subject, transfer.ends)
        return f"{benchmark.title} from {sender} to {receiver}: {what}"

    def _subject(self, end: End) -> Subject:
        return self._readiness.port(end).subject
