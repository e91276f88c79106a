"""All that makes a verdict say less than it would by default. It stands beside the verdict, and is signed."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from railcheck.diagnose.results import Check
from railcheck.inventory.defaults import default_limits
from railcheck.inventory.model import Inventory, Platform
from railcheck.inventory.profiles import PROFILES
from railcheck.inventory.schema import Expect
from railcheck.inventory.strictness import in_words, is_looser, limit_values
from railcheck.judge import guests
from railcheck.judge.benchmark import Task
from railcheck.judge.catalogue import gpu, nccl
from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import Fleet
from railcheck.judge.facts.caching import if_known
from railcheck.judge.records import Request
from railcheck.judge.subject import Subject
from railcheck.judge.switches.links import uneven_leaves
from railcheck.measure.judged_run import JudgedRun
from railcheck.report import text
from railcheck.report.history import dated
from railcheck.report.results import LooseTerm, Results

_EXPECTED_UNLESS_SAID = ("gpudirect", "nvls", "nvswitch", "nvlinks", "xid_window_hours")


def loose_terms(results: Results, judged: JudgedRun) -> list[LooseTerm]:
    inventory = judged.inventory
    return [
        *(LooseTerm(kind="exclusion", text=each) for each in _exclusions(results)),
        *(LooseTerm(kind="waiver", text=each) for each in _waivers(results)),
        *(LooseTerm(kind="out_of_scope", text=each) for each in _out_of_scope(results, judged)),
        *(LooseTerm(kind="not_made", text=each) for each in _not_made(results)),
        *(
            LooseTerm(kind="limit", text=each)
            for each in (*_limits(inventory), *_expectations(inventory), *_short_domains(inventory))
        ),
        *(LooseTerm(kind="limit", text=each) for each in _missing_floors(results, inventory)),
        *(LooseTerm(kind="loosened", text=each) for each in _loosened(results)),
        *(LooseTerm(kind="uplinks", text=each) for each in _unjudged_uplinks(judged)),
    ]


def _unjudged_uplinks(judged: JudgedRun) -> list[str]:
    inventory, baseline = judged.inventory, judged.baseline
    is_judged = inventory.document.fabric.uplinks or inventory.uplinks or (baseline and baseline.switch_links)
    if is_judged or not if_known(lambda: judged.fleet.discovery.is_complete):
        return []
    return [f"{each} Declare fabric.uplinks to have that judged." for each in uneven_leaves(judged.fleet)]


def _exclusions(results: Results) -> Iterator[str]:
    if results.excluded:
        nodes: defaultdict[str, list[str]] = defaultdict(list)
        for exclusion in results.excluded:
            nodes[exclusion.reason].append(exclusion.node)
        reasons = "; ".join(f"{text.ranges(names)} ({reason})" for reason, names in nodes.items())
        share = f"{len(results.nodes):,} of {results.coverage.nodes.declared:,}"
        yield f"The verdict covers {share} nodes. Left out: {reasons}."


def _waivers(results: Results) -> Iterator[str]:
    waived = {check.id: check for check in results.checks if check.outcome == "waived"}
    for finding in (*results.waived_findings, *results.findings):
        if own := [waived[test_id] for test_id in finding.checks if test_id in waived]:
            serials = sorted({part.serial for part in finding.parts if part.serial})
            serial = f", serial {serials[0]}" if len(serials) == 1 else ""
            share = "" if finding in results.waived_findings else f" of its {len(finding.checks):,}"
            # The shortest, since a check that two findings share carries the waivers of both.
            excuse = min((check.notes[-1] for check in own), key=len).rstrip(".")
            yield f"{finding.title}: {finding.where}{serial}; {len(own):,}{share} failed checks. {excuse}."


def _out_of_scope(results: Results, judged: JudgedRun) -> Iterator[str]:
    hidden = [
        check for check in results.checks if check.out_of_scope and check.message.endswith(guests.REASON)
    ]
    if hidden and judged.inventory.document.virtual_machines:
        names = ", ".join(dict.fromkeys(check.name for check in hidden))
        nodes = text.ranges({subject.node for check in hidden for subject in check.subjects}) or "the cluster"
        yield f"{names} on {nodes}: {guests.REASON} ({text.counted(len(hidden), 'check')})."
    for entry in results.out_of_scope:
        if entry.checks:
            where = f" on {entry.nodes}" if entry.nodes else ""
            yield f"{entry.check}{where} was not made ({text.counted(entry.checks, 'check')}): {entry.reason}"


def _not_made(results: Results) -> Iterator[str]:
    by_reason: defaultdict[str, list[Check]] = defaultdict(list)
    for check in results.checks:
        if check.not_made:
            by_reason[check.message].append(check)
    for reason, checks in by_reason.items():
        names = text.listed(list(dict.fromkeys(check.name for check in checks)), 4)
        nodes = text.ranges({subject.node for check in checks for subject in check.subjects})
        yield f"{names} on {nodes or 'the cluster'}: {reason}."


def _missing_floors(results: Results, inventory: Inventory) -> Iterator[str]:
    """A limit that is off is a term of its own."""
    limits = inventory.document.limits
    percents = {
        gpu.BURN: limits.gpu_bf16_pct,
        gpu.HBM: limits.gpu_hbm_pct,
        gpu.HOST_TO_GPU: limits.gpu_host_copy_pct,
    }
    with_floor = {benchmark.name for benchmark, percent in percents.items() if percent}
    models = {Subject(node.name, gpu=part.gpu): part.model for node in results.nodes for part in node.parts}
    titles: defaultdict[str | None, dict[str, None]] = defaultdict(dict)
    for each in results.measurements:
        if each.benchmark in with_floor and each.value is not None and each.limit is None:
            titles[models.get(each.subjects[0])][each.title] = None
    for model, rates in titles.items():
        yield f"{model or 'A GPU'} has no floor ({', '.join(rates)}), and is held only to like GPUs."


def _limits(inventory: Inventory) -> Iterator[str]:
    nodes: defaultdict[str, list[str]] = defaultdict(list)
    for platform, names in inventory.platforms.items():
        for told in _loose_limits(platform, names, inventory):
            nodes[told] += names
    return _for_nodes(nodes, inventory)


def _loose_limits(platform: Platform, names: list[str], inventory: Inventory) -> Iterator[str]:
    usual = default_limits(platform.profile, inventory.nodes[names[0]].expect)
    given, defaults = limit_values(platform.limits), limit_values(usual)
    if given["nccl_fabric_busbw"] is not None:  # It takes the place of the percentage.
        defaults["nccl_fabric_busbw"] = _ring_limit(replace(platform, limits=usual), names, inventory)
        given["nccl_fabric_pct"] = defaults["nccl_fabric_pct"]
    for key, value in given.items():
        if is_looser(key, value, defaults[key]):
            yield f"limits.{key} is {in_words(value)}; the default is {in_words(defaults[key])}"
    for key in ("nccl_node_busbw", "nccl_domain_busbw"):
        if given[key] is defaults[key] is None and key in platform.limit_sources:
            yield f"limits.{key} is off"


def _ring_limit(platform: Platform, names: list[str], inventory: Inventory) -> float | None:
    nodes = [node for name in names if (node := inventory.nodes[name]).expect.gpus and node.rails][:2]
    pair = {node.name: replace(node, own_platform=platform) for node in nodes}
    task = Task(Request(nccl.ALL_REDUCE.name, tuple(pair)), Fleet(replace(inventory, nodes=pair), {}))
    with suppress(NotChecked):
        if len(pair) == 2 and (limit := nccl.ALL_REDUCE.limit(task)):
            return limit.value
    return None


def _for_nodes(nodes: Mapping[str, list[str]], inventory: Inventory) -> Iterator[str]:
    for told, names in nodes.items():
        yield f"{told}." if len(names) == len(inventory.nodes) else f"On {text.ranges(names)}, {told}."


def _short_domains(inventory: Inventory) -> Iterator[str]:
    sizes = Counter(node.nvlink_domain for node in inventory.declared.values())
    for domain, names in inventory.nvlink_domains.items():
        if sizes[domain] < (whole := inventory.nodes[names[0]].expect.nvlink_domain_nodes or 0):
            yield f"NVLink domain {domain} is declared with {sizes[domain]} nodes; a whole one has {whole}."


def _expectations(inventory: Inventory) -> Iterator[str]:
    """Those that switch checks off, or ask less than the profile does."""
    nodes: defaultdict[str, list[str]] = defaultdict(list)
    for node in (node for node in inventory.nodes.values() if node.expect.gpus):
        profile = inventory.platform_of(node.name).profile
        usual = PROFILES[profile].expect if profile else Expect()
        for key in _EXPECTED_UNLESS_SAID:
            value, default = getattr(node.expect, key) or 0, getattr(usual, key) or 0
            if value < default:
                told = "false" if isinstance(default, bool) else f"{value:g}; the default is {default:g}"
                nodes[f"expect.{key} is {told}"].append(node.name)
        if node.expect.nvswitch and node.expect.fabric_manager is False and usual.fabric_manager is None:
            nodes["expect.fabric_manager is false"].append(node.name)
    return _for_nodes(nodes, inventory)


def _loosened(results: Results) -> Iterator[str]:
    for before, run in pairwise(results.history):
        if run.loosened:
            verdict = before.verdict or "not finished"
            yield f"After {dated(before)}, which was {verdict}: {'; '.join(run.loosened)}."
