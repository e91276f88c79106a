"""Run one round of many to one, between two readings of every end's counters."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from railcheck.judge import congestion
from railcheck.judge.benchmark import ManyToOne
from railcheck.judge.catalogue.perftest import INCAST
from railcheck.judge.facts import Port
from railcheck.judge.records import Attempt, NodeRecord, Purpose, Request
from railcheck.measure import gathering, pairings
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.shapes.flows import due_again, run_flows
from railcheck.measure.shapes.many_to_one.rounds import FEWEST_SENDERS
from railcheck.measure.shapes.pairs.running import PairPhase, command_lines
from railcheck.measure.shapes.pairs.suspects import Suspects
from railcheck.remote.protocol import Batch, Cluster


class IncastPhase:
    title = "Many to one"

    def __init__(self, cluster: Cluster, judged: JudgedRun) -> None:
        self._cluster = cluster
        self._judged = judged
        self._pairs = PairPhase(cluster, judged)

    def stand_ins(self, blocked: Collection[Request]) -> list[Request]:
        judged, rails = self._judged, {request.rails[0] for request in blocked}
        scheduled = set(judged.schedule.requests(INCAST)) if blocked else set()
        others = judged.sound_schedule.requests(INCAST) if blocked else []
        return [request for request in others if request.rails[0] in rails and request not in scheduled]

    def retests(self, wanted: Collection[Request]) -> Iterator[Sequence[Request]]:
        short = due_again(self._judged, wanted)
        yield from pairings.in_rounds(short, lambda request: list(map(str, request.ends)))

    @staticmethod
    def describe(judged: JudgedRun, request: Request) -> list[str]:
        return command_lines(judged, ManyToOne.flows(request))

    def run(self, requests: Sequence[Request], purpose: Purpose, round_number: int) -> list[Attempt]:
        suspects = Suspects(self._judged)
        flows = {request: self._flows(request, suspects) for request in requests}
        ports = {
            request: {self._judged.readiness.port(end): None for flow in own.values() for end in flow.ends}
            for request, own in flows.items()
        }
        on_ethernet = [port for own in ports.values() for port in own if port.spec.link_layer == "ethernet"]
        before = self._read(on_ethernet)
        attempts = run_flows(self._pairs, flows, purpose, round_number)
        after = self._read(on_ethernet)
        return [
            replace(
                attempt,
                readings={p.node.name: (before[p], after[p]) for p in ports[attempt.request] if p in before},
            )
            for attempt in attempts
        ]

    def _flows(self, request: Request, suspects: Suspects) -> dict[int, Request]:
        """A sender that is known to be faulty is left out too, if enough remain."""
        readiness = self._judged.readiness
        flows = enumerate(ManyToOne.flows(request))
        able = {number: flow for number, flow in flows if not readiness.port_blocker(flow.ends[0], INCAST)}
        sound = {number: flow for number, flow in able.items() if not suspects.is_culprit(flow.ends[0])}
        return sound if len(sound) >= FEWEST_SENDERS else able

    def _read(self, ports: Sequence[Port]) -> dict[Port, NodeRecord]:
        batches: defaultdict[str, Batch] = defaultdict(Batch)
        for port in ports:
            files, commands = congestion.sources(port)
            batch = batches[port.node.name]
            batches[port.node.name] = Batch(reads=(*batch.reads, *files), run={**batch.run, **commands})
        records = gathering.ask(self._cluster, batches)
        return {port: _of_port(port, records[port.node.name]) for port in ports}


def _of_port(port: Port, record: NodeRecord) -> NodeRecord:
    files, commands = congestion.sources(port)
    return NodeRecord(
        files={path: record.files[path] for path in files if path in record.files},
        outputs={key: record.outputs[key] for key in commands if key in record.outputs},
        lost=record.lost,
    )
