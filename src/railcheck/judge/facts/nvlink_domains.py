"""Whether the nodes of each NVLink domain can reach each other's GPUs: their clique, and IMEX."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, partial

from railcheck.inventory.ranges import fold
from railcheck.judge.checking import Failure, NotChecked, failure_of, new_trail, note, record_value
from railcheck.judge.facts import reads
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.gpu import expect_no_gpu
from railcheck.judge.facts.node import Node
from railcheck.judge.subject import Subject
from railcheck.tools.nvidia_smi import Clique

_SPLIT, _IMEX_DOWN = "nvlink-clique-split", "imex-down"


def clique_of(node: Node) -> Clique | None:
    """That most of its GPUs are in."""
    cliques = Counter(gpu.status.clique for gpu in if_known(lambda: node.nvidia.answering) or ())
    return max(cliques, key=cliques.__getitem__, default=None)


class NvlinkDomains:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes

    def expect_one_clique(self, node: Node) -> None:
        __tracebackhide__ = True
        domain = node.spec.nvlink_domain
        joined = [gpu for gpu in node.gpus if gpu.status.fabric_state == "Completed"]
        outside = {gpu: "it has no cluster UUID" for gpu in joined if gpu.status.clique is None}
        expect_no_gpu(outside, cause=_SPLIT)
        for gpu in node.gpus:
            if gpu not in joined:
                raise gpu.obstacle or NotChecked(
                    f"GPU {gpu.index} has not joined the NVSwitch fabric", cause="fabric-state-bad"
                )
        counts, own = self._cliques[domain], clique_of(node)
        rival, rivals = next((pair for pair in counts.most_common(2) if pair[0] != own), (own, 0))
        usual = own if counts[own] > rivals else rival
        record_value(
            "NVLink clique", str(own), str(usual), source=f"{counts[usual]} of {counts.total()} nodes"
        )
        told = f"but {counts[usual]} of the {counts.total()} nodes of NVLink domain {domain} are in {usual}"
        strays = {
            gpu: f"it is in {gpu.status.clique}, {told}" for gpu in joined if gpu.status.clique != usual
        }
        expect_no_gpu(strays, cause=_SPLIT, suspected=counts[own] == rivals)
        if others := [each for each, theirs in self._usual_cliques if theirs == own and each != domain]:
            message = f"its clique also holds NVLink domain {fold(others)}, and so is larger than declared"
            raise Failure(message, cause=_SPLIT, suspected=True)

    def expect_imex(self, node: Node) -> None:
        """Of the node's own daemon. A peer that is down fails its own check."""
        __tracebackhide__ = True
        evidence = node.evidence
        # Under Kubernetes or a prolog it may be no unit, so its own answer comes first.
        if (
            not if_known(lambda: evidence.read(reads.IMEX))
            and (unit := evidence.read(reads.IMEX_STATE)) != "active"
        ):
            raise Failure(f"nvidia-imex is {unit}", cause=_IMEX_DOWN)
        daemons = evidence.read(reads.IMEX).daemons
        due = len(node.inventory.nvlink_domains[node.spec.nvlink_domain or ""])
        ready = sum(daemon.is_ready for daemon in daemons)
        record_value("IMEX daemons that it lists", len(daemons), due, source="the NVLink domain's nodes")
        for own in (daemon for daemon in daemons if daemon.is_own and not daemon.is_ready):
            raise Failure(f"its IMEX daemon is {own.status}", cause=_IMEX_DOWN)
        if len(daemons) < due:
            raise Failure(f"IMEX lists {len(daemons)} of the domain's {due} nodes", cause=_IMEX_DOWN)
        if not ready or (ready == 1 and self._answering[node.spec.nvlink_domain] > 1):
            raise Failure("its IMEX daemon reaches none of the others", cause=_IMEX_DOWN)
        if away := [daemon.address for daemon in daemons if not daemon.is_ready]:
            note(f"IMEX does not reach {', '.join(away)}")

    def blocker(self, node: Node) -> NotChecked | None:
        """Why the node cannot join a job over its domain's NVLink."""
        expect, launcher = node.expect, node.inventory.document.nccl.launcher
        with new_trail():
            split, down = failure_of(self.expect_one_clique, node), failure_of(self.expect_imex, node)
        if fault := split or (down if expect.imex == "always" else None):
            return NotChecked(str(fault), cause=fault.cause, at=fault.at or Subject(node.name))
        if expect.imex == "per_job" and launcher != "slurm" and (down or node.lost):
            message = f"IMEX runs only during a job, and the launcher {launcher} does not start it"
            return NotChecked(message, cause="imex-not-started", at=Subject(node.name))
        return None

    def undeclared(self) -> Iterator[list[str]]:
        """The nodes that share a clique, though the inventory has them in no domain."""
        members = defaultdict(list)
        for node in self._nodes:
            if not node.spec.nvlink_domain and (clique := clique_of(node)):
                members[clique].append(node.name)
        return (names for names in members.values() if len(names) > 1)

    @cached_property
    def _cliques(self) -> defaultdict[str | None, Counter[Clique | None]]:
        """By domain: how many nodes are in each."""
        counts: defaultdict[str | None, Counter[Clique | None]] = defaultdict(Counter)
        with new_trail():
            for node in self._nodes:
                if node.spec.nvlink_domain and (clique := clique_of(node)):
                    counts[node.spec.nvlink_domain][clique] += 1
        return counts

    @cached_property
    def _usual_cliques(self) -> list[tuple[str, Clique | None]]:
        return [
            (name, counts.most_common(1)[0][0]) for name, counts in self._cliques.items() if name and counts
        ]

    @cached_property
    def _answering(self) -> Counter[str | None]:
        """By domain: the nodes whose daemon answers."""
        with new_trail():
            members = (node for node in self._nodes if node.spec.nvlink_domain)
            return Counter(
                node.spec.nvlink_domain
                for node in members
                if if_known(partial(node.evidence.read, reads.IMEX))
            )
