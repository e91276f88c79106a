"""`railcheck plan`: what a run would do, from the inventory alone."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from railcheck.inventory.model import Inventory
from railcheck.inventory.ranges import fold
from railcheck.inventory.schema import Expect
from railcheck.judge.benchmark import Groups, LeafToLeaf, ManyToOne, OnNode, PortPairs
from railcheck.judge.catalogue import BENCHMARKS, SERIES
from railcheck.judge.catalogue.gpu.models import expected_model
from railcheck.judge.catalogue.perftest import LEAF_LOAD
from railcheck.judge.checking import NotChecked, quantity
from railcheck.judge.records import Records, Request
from railcheck.measure.estimate import Step, step_for, steps_for, total_seconds
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.load_phases import PHASES
from railcheck.measure.redaction import Redactor
from railcheck.measure.scope import Scope
from railcheck.measure.shapes.leaf_to_leaf.rounds import rounds_among
from railcheck.measure.shapes.leaf_to_leaf.running import rail_ends
from railcheck.measure.shapes.node.rounds import draws_full_power, start_delays_s
from railcheck.measure.waves import Waves
from railcheck.report.text import clip, counted, format_duration

_LONGEST_SAMPLE = 700
_NOTES = """
GID, PKEY and GPU_PCI stand for values that are read from each node, as is the need for --use_cuda_dmabuf.
Ports that turn out to share a PCIe link split a round into further parts, as do leaves that only
LLDP shows. Loading those leaves, and retests, come on top."""


def plan_lines(inventory: Inventory, scope: Scope, *, every_command: bool = False) -> Iterator[str]:
    judged = JudgedRun(inventory, scope, Records(), None)
    schedule, redactor = judged.schedule, Redactor(inventory.document.nccl.env)
    reasons = {benchmark: schedule.skip_reason(benchmark) for benchmark in SERIES.values()}
    wanted = {
        request for each, reason in reasons.items() if not reason for request in schedule.requests(each)
    }
    waves = Waves(inventory, judged.readiness)
    steps = steps_for(schedule, judged.fleet, waves, wanted)
    of_leaves = rounds_among(judged.readiness, rail_ends(judged)) if not reasons[LEAF_LOAD] else []
    steps += [step_for(LEAF_LOAD, loads, schedule, judged.fleet, waves) for loads in of_leaves]
    steps.sort(key=lambda step: list(PHASES).index(type(step.benchmark.shape)))
    rounds = Counter(type(step.benchmark.shape) for step in steps)

    yield f"{inventory.document.cluster}: {fold(scope.nodes)}, {inventory.most_rails} rails"
    of_rdma = rounds[PortPairs] + rounds[LeafToLeaf] + rounds[ManyToOne]
    counts = f"{of_rdma} RDMA rounds and {rounds[Groups]} NCCL rounds"
    first = f"{counted(rounds[OnNode], 'round')} on each node, then " * bool(rounds[OnNode])
    yield f"{first}{counts}: about {format_duration(total_seconds(steps))} of load"
    yield from _draw(inventory, steps)
    yield "\nLimits"
    yield from dict.fromkeys(_limit(judged, r) for step in steps for wave in step.waves for r in wave)
    for key in ("fleet_tolerance_pct", "baseline_tolerance_pct"):
        tolerance = getattr(inventory.document.limits, key)
        yield f"  {key}: {tolerance or 'off'} ({inventory.limit_sources[key]})"
    yield "\nNot measured"
    yield from (f"  {each.key}: {reason}" for each, reason in reasons.items() if reason)
    yield from map(redactor.text, (_every_round if every_command else _phases)(judged, steps))
    yield _NOTES


def _every_round(judged: JudgedRun, steps: list[Step]) -> Iterator[str]:
    for number, step in enumerate(steps, 1):
        yield f"\nRound {number}: {step.benchmark.key}, about {format_duration(step.seconds)}"
        yield from _commands(judged, step)


def _phases(judged: JudgedRun, steps: list[Step]) -> Iterator[str]:
    for phase, of_phase in groupby(steps, lambda step: PHASES[type(step.benchmark.shape)]):
        own = list(of_phase)
        yield f"\n{phase.title}: {counted(len(own), 'round')}, about {format_duration(total_seconds(own))}"
        for key, of_benchmark in groupby(own, lambda step: step.benchmark.key):
            rounds = list(of_benchmark)
            count = sum(len(wave) for step in rounds for wave in step.waves)
            time = format_duration(sum(step.seconds for step in rounds))
            yield f"  {key}: {counted(len(rounds), 'round')}, {counted(count, 'measurement')}, about {time}"
            sample = phase.describe(judged, rounds[0].waves[0][0])[:2]
            yield from (f"    {clip(line, _LONGEST_SAMPLE)}" for line in sample)
    yield "\nEach command is a sample. --all lists every round and every command."


def _draw(inventory: Inventory, steps: list[Step]) -> Iterator[str]:
    waves = [wave for step in steps for wave in step.waves if draws_full_power(wave[0])]
    if not waves:
        return
    watts = [[_watts(inventory.nodes[request.nodes[0]].expect) for request in wave] for wave in waves]
    fullest = max(waves, key=len)
    start = f"within {late:.0f} s" if (late := max(start_delays_s(fullest).values())) else "at once"
    burn = f"The burn starts {counted(len(fullest), 'GPU')} {start}."
    if all(map(all, watts)):
        yield f"{burn} They draw about {max(map(sum, watts)) / 1000:,.1f} kW, without their hosts."
    else:
        yield f"{burn} For their draw, give `expect.power_limit_w`."


def _watts(expect: Expect) -> float:
    model = expected_model(expect)
    return expect.power_limit_w or (model.watts if model else 0)


def _limit(judged: JudgedRun, request: Request) -> str:
    benchmark = BENCHMARKS[request.benchmark]
    if benchmark is LEAF_LOAD:
        percent, source = (
            judged.inventory.document.limits.leaf_load_pct,
            judged.inventory.platform.basis("leaf_load_pct"),
        )
        return f"  {benchmark.title}: at least {percent:g}% of what the uplinks should carry ({source})"
    scale = (
        ""
        if request.rails or request.gpu is not None
        else ", one node"
        if len(request.nodes) == 1
        else ", across nodes"
    )
    try:
        limit = judged.absolute_limit(request)
    except NotChecked as missing:
        return f"  {benchmark.title}{scale}: not checked, as {missing}"
    if limit is None:
        return f"  {benchmark.title}{scale}: no limit"
    side = "at most" if benchmark.lower_is_better else "at least"
    return f"  {benchmark.title}{scale}: {side} {quantity(limit.value, benchmark.unit)} ({limit.source})"


def _commands(judged: JudgedRun, step: Step) -> Iterator[str]:
    waves, phase = list({id(wave): wave for wave in step.waves}.values()), PHASES[type(step.benchmark.shape)]
    if len(waves) < len(step.waves):
        yield f"  each part {len(step.waves) // len(waves)} times"
    for part, wave in enumerate(waves, 1):
        if len(waves) > 1:
            yield f"  part {part}"
        firsts = [request for request in wave if not request.gpu]
        yield from (f"  {line}" for request in firsts or wave for line in phase.describe(judged, request))
        if firsts and len(firsts) < len(wave):
            yield "  and the like for each further GPU"
