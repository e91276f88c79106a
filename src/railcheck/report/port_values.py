"""From transfers between pairs to one value per port, without blaming a port for its partner."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from railcheck.diagnose.results import Finding
from railcheck.inventory.switch_names import switch_key
from railcheck.judge.catalogue import BENCHMARKS
from railcheck.judge.subject import Subject
from railcheck.report.results import Measured, Results


@dataclass(slots=True)
class PortAttempts:
    """One port's attempts at one benchmark."""

    sent: list[Measured] = field(default_factory=list)
    received: list[Measured] = field(default_factory=list)

    @property
    def directions(self) -> list[list[Measured]]:
        return [attempts for attempts in (self.sent, self.received) if attempts]

    @property
    def worst_direction(self) -> Measured:
        """The best attempt as sender or the best as receiver, whichever is worse."""
        return min((max(attempts, key=score) for attempts in self.directions), key=score)


def score(attempt: Measured) -> float:
    """Higher is better, and no result is worst."""
    if attempt.value is None:
        return float("-inf")
    return -attempt.value if attempt.lower_is_better else attempt.value


def current_transfers(results: Results) -> list[Measured]:
    return [m for m in results.measurements if m.purpose != "earlier" and m.suite == "rdma"]


def accused(findings: Iterable[Finding]) -> set[Subject]:
    """The ports that findings name, and the nodes that they name without a port."""
    return {Subject(part.node, part.hca) for finding in findings for part in finding.parts if part.node}


def _on_accused_switches(findings: Iterable[Finding], results: Results) -> set[Subject]:
    named = (part for finding in findings for part in finding.parts if part.type == "switch")
    switches = {switch_key(part.switch or "") for part in named}
    ports = (part for node in results.nodes if switches for part in node.parts if part.switch)
    return {Subject(port.node or "", port.hca) for port in ports if switch_key(port.switch or "") in switches}


def culprits(ends: list[Subject], suspects: set[Subject]) -> list[Subject]:
    """A finding against a port counts before one against a whole node, which may be about anything."""
    return [end for end in ends if end in suspects] or [end for end in ends if Subject(end.node) in suspects]


def port_values(results: Results) -> dict[str, dict[Subject, PortAttempts]]:
    """By benchmark, in the order that they run, then by port."""
    # Only one benchmark is retested, so in the others a healthy port may have met no one but the bad one.
    findings = [*results.findings, *results.waived_findings]
    suspects = accused(findings) | _on_accused_switches(findings, results)
    found: dict[str, dict[Subject, PortAttempts]] = {benchmark: {} for benchmark in BENCHMARKS}
    for attempt in current_transfers(results):
        ports = found.setdefault(attempt.benchmark, {})
        blamed = [] if attempt.ok else culprits(attempt.subjects, suspects)
        for index, end in enumerate(attempt.subjects):
            if not blamed or end in blamed:
                port = ports.get(end) or ports.setdefault(end, PortAttempts())
                (port.received if index else port.sent).append(attempt)
    return {benchmark: ports for benchmark, ports in found.items() if ports}


def part_values(results: Results) -> dict[str, dict[Subject, Measured]]:
    """By benchmark, each port's, GPU's or node's one value."""
    found = {
        name: {port: own.worst_direction for port, own in ports.items()}
        for name, ports in port_values(results).items()
    }
    for attempt in results.measurements:
        is_drawn = attempt.tolerance or attempt.subjects[0].gpu is not None
        if attempt.suite == "node" and is_drawn and attempt.purpose != "earlier":
            parts, [part] = found.setdefault(attempt.benchmark, {}), attempt.subjects
            # A retest that goes well clears a bad value, but no fault.
            parts[part] = max(attempt, parts.get(part, attempt), key=lambda m: (bool(m.faults), score(m)))
    return {name: parts for name, parts in found.items() if _has_result(parts)}


def _has_result(parts: dict[Subject, Measured]) -> bool:
    """A load that no node could run shows nothing about any of them."""
    return any(part.hca or each.value is not None or each.faults for part, each in parts.items())
