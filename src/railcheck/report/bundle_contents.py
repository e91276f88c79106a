"""Choose what goes into a faulty part's RMA bundle: of other nodes, only its partners and one control."""

import base64
import shlex
from collections.abc import Collection, Container, Hashable, Iterator

from railcheck.burn.script import collective_script
from railcheck.diagnose.leads import cause_of
from railcheck.diagnose.results import Attachment, Finding, Part
from railcheck.inventory.ranges import fold
from railcheck.judge.benchmark import Groups, OnNode
from railcheck.judge.catalogue import BENCHMARKS
from railcheck.judge.facts import Node, keys, reads
from railcheck.judge.facts.caching import if_known
from railcheck.judge.load import SAMPLES
from railcheck.judge.records import Attempt, End, NodeRecord, Request
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.measurement import suspects_of
from railcheck.measure.shapes.node.running import command_for
from railcheck.report.attachments import transcript
from railcheck.report.finding_evidence import differences
from railcheck.report.link_bundle import link_contents
from railcheck.report.measured import measured
from railcheck.report.raw_evidence import control_for, hardware_lines, raw_evidence
from railcheck.report.results import BundleContents, Results
from railcheck.report.vendor_questions import notes_for, server_of
from railcheck.tools import direct

_PORTS_OF_A_LEAF = 4
_NOTHING_TO_RETURN = ("miscabled-rail",)


def deserves_bundle(finding: Finding) -> bool:
    """A bundle accuses a part, so a suspicion gets none, and neither does a fault not seen again."""
    proven = finding.kind == "hardware" and finding.certainty == "confirmed" and not finding.last_seen
    return proven and bool(finding.parts) and finding.cause not in _NOTHING_TO_RETURN


def contents_for(finding: Finding, results: Results, judged: JudgedRun) -> BundleContents:
    part = finding.parts[0]
    if part.type == "cable" and not part.node:
        return link_contents(finding, judged)
    failures = _failures(finding, results, judged)
    findings = [*results.findings, *results.waived_findings]
    partners = [name for attempt in failures for name in attempt.request.nodes]
    node = judged.fleet.node(part.node) if part.node else None
    control = node and control_for(node, findings, (*partners, *judged.scope.loadable), judged.fleet)
    name = control.name if control else None if node else _on_another_leaf(failures, part, judged)
    passes = _healthy_counterparts(failures, name, judged)
    shown = [*failures, *_without_the_rail(failures, judged), *passes]

    faulty, healthy = _transcripts(failures), _transcripts(passes)
    if node:
        faulty += raw_evidence(node, node, finding, judged)
        healthy += raw_evidence(control, node, finding, judged) if control else []
    others = [
        each.pci[:-2]
        for found in findings
        if found is not finding
        for each in found.parts
        if each.pci and each.node == part.node
    ]
    logs, files, missing = (
        _logs(node, set(others) - {(part.pci or "")[:-2]}, judged) if node else ([], {}, [])
    )
    inputs = {_input_name(each): text.encode() for each in failures if (text := _input_of(each, judged))}
    deciding = differences(finding, node, control, judged) if node else []
    return BundleContents(
        finding=finding.model_copy(update={"checks": [], "differences": deciding}),
        parts=finding.parts,
        measurements=[measured(attempt, judged) for attempt in shown],
        faulty=faulty,
        healthy=healthy,
        control=name,
        server=server_of(node) if node else {},
        notes=list(notes_for(finding)),
        logs=logs,
        files=files | inputs,
        missing=missing,
        reproduce=[*_reading_commands(finding), *_benchmark_commands(failures, inputs)],
    )


def _on_another_leaf(failures: list[Attempt], part: Part, judged: JudgedRun) -> str | None:
    ends = (end for attempt in failures for end in attempt.request.ends)
    return next((end[0] for end in ends if judged.readiness.leaf(end) != part.switch), None)


def _failures(finding: Finding, results: Results, judged: JudgedRun) -> list[Attempt]:
    """The part's failed transfers with two partners, and its smallest job that no other fault can explain."""
    suspects, part = suspects_of(judged), finding.parts[0]
    if part.type == "switch":
        proof = suspects.leaves.get(part.switch or "")
        ends: list[End] = list(proof.ports[:_PORTS_OF_A_LEAF]) if proof else []
    else:
        ports = (judged.fleet.node(p.node).port(p.hca) for p in finding.parts if p.node and p.hca)
        ends = [(port.node.name, port.spec.rail) for port in ports if port.spec.rail is not None]
    requests: list[Request] = []
    for end in ends:
        requests += next(
            filter(None, (suspects.failures_of(end, name) for name in suspects.by_benchmark)), []
        )
    failed = {
        shape: [
            each
            for each in judged.measured(shape)
            if part.node in each.nodes and judged.latest_grade(each) == "bad"
        ]
        for shape in (OnNode, Groups)
    }
    own = [
        attempt
        for each in failed[OnNode]
        if each.gpu in (None, part.gpu)
        for attempt in [one for one in judged.attempts(each) if finding.cause in _causes_of(one, judged)][:1]
    ]
    others = [each for each in (*results.findings, *results.waived_findings) if each is not finding]
    doubted = {
        each.node for found in others if "nccl" in cause_of(found.cause).breaks for each in found.parts
    }
    is_slowing = "nccl" in cause_of(finding.cause).breaks and all(
        each.node for found in others for each in found.parts
    )
    jobs = [
        job
        for job in failed[Groups]
        if is_slowing and job.without_rail is None and len(job.nodes) <= 2 and doubted.isdisjoint(job.nodes)
    ]
    requests += [] if own else sorted(jobs, key=lambda job: len(job.nodes))[:1]
    failed_first = (
        sorted(judged.attempts(each), key=lambda one: judged.grade(one) != "bad") for each in requests
    )
    return [*(attempt for attempts in failed_first for attempt in attempts[:1]), *own]


def _causes_of(attempt: Attempt, judged: JudgedRun) -> list[str]:
    if judged.grade(attempt) != "bad":
        return []
    result = judged.result(attempt)
    problems = judged.faults(attempt) or filter(None, [result.problem or result.hindrance])
    return [problem.cause for problem in problems] or [BENCHMARKS[attempt.request.benchmark].cause]


def _without_the_rail(failures: list[Attempt], judged: JudgedRun) -> list[Attempt]:
    pairs = [attempt.request.nodes for attempt in failures if not attempt.request.rails]
    jobs = (job for job in judged.records.attempts if job.nodes in pairs and job.without_rail is not None)
    return [attempt for job in jobs for attempt in judged.attempts(job)]


def _healthy_counterparts(failures: list[Attempt], control: str | None, judged: JudgedRun) -> list[Attempt]:
    """For each kind of failure, the control node's passing run of the same benchmark."""
    kinds = {_kind(attempt): None for attempt in failures}
    known = {name for attempt in failures for name in attempt.request.nodes}
    passes = [
        attempt
        for request in judged.records.attempts
        if control in request.nodes
        for attempt in judged.attempts(request)
        if _kind(attempt) in kinds and judged.grade(attempt) == "good"
    ]
    passes.sort(key=lambda attempt: not known.issuperset(attempt.request.nodes))
    chosen: dict[object, Attempt] = {}
    for attempt in passes:
        # The control's own partner is the one further node that a bundle may name.
        if not chosen or known.issuperset(attempt.request.nodes):
            chosen.setdefault(_kind(attempt), attempt)
            known.update(attempt.request.nodes)
    return list(chosen.values())


def _kind(attempt: Attempt) -> Hashable:
    """The same benchmark in the same place, on whichever nodes."""
    request = attempt.request
    return request.benchmark, len(request.nodes), request.rails[:1], request.gpu, request.without_rail


def _transcripts(attempts: list[Attempt]) -> list[Attachment]:
    texts: dict[str, list[str]] = {}
    for attempt in attempts:
        outputs = (ran for role, ran in attempt.outputs.items() if role != SAMPLES)
        texts.setdefault(attempt.request.benchmark, []).extend(
            f"# On {n}\n{transcript(out)}" for n, out in outputs
        )
    return [Attachment(title=title, text="\n\n".join(parts)) for title, parts in texts.items()]


def _logs(
    node: Node, other_faults: Collection[str], judged: JudgedRun
) -> tuple[list[Attachment], dict[str, bytes], list[str]]:
    """`other_faults` are the PCI addresses of the node's other faulty parts, whose lines are left out."""
    records = judged.records.nodes
    after, extra = (records[phase].get(node.name, NodeRecord()) for phase in ("after", "dossier"))
    logs = []
    kernel_log = Node(node.inventory, node.spec, after).evidence.transcript(reads.DMESG.key)
    if kernel_log := kernel_log or node.evidence.transcript(reads.DMESG.key):
        own = (
            line
            for line in hardware_lines(kernel_log).splitlines()
            if not any(pci in line for pci in other_faults)
        )
        logs.append(Attachment(title="kernel log", text="\n".join(own)))
    files, missing = {}, [] if extra.outputs else ["The previous boot's log and the BMC's were not read."]
    for key, output in extra.outputs.items():
        if not output.ok:
            missing.append(f"{key}: {output.problem or output.stderr.strip()[-200:] or 'failed'}")
        elif key == keys.BUG_REPORT:
            files[f"{key}.log.gz"] = base64.b64decode(output.stdout)
        else:
            text = transcript(output)
            logs.append(
                Attachment(title=key, text=hardware_lines(text) if "journalctl" in output.argv else text)
            )
    return logs, files, missing


def _reading_commands(finding: Finding) -> Iterator[str]:
    part = finding.parts[0]
    if not part.node:
        return
    yield f"# On {part.node}, as root:"
    if not part.pci:
        yield "lspci -tv"
        yield from (shlex.join(read.argv) for read in cause_of(finding.cause).shown_by)
        return
    yield shlex.join(("lspci", "-vvv", "-s", part.pci))
    if part.type == "gpu":
        yield shlex.join(("nvidia-smi", "-q", "-i", part.pci))
        yield shlex.join(("nvidia-smi", "nvlink", "-s", "-i", part.pci))
    else:
        yield shlex.join(("mlxlink", "-d", part.pci, "-m", "-c"))
    yield f"dmesg | grep -F {shlex.quote(part.pci[:-2])}"


def _input_of(attempt: Attempt, judged: JudgedRun) -> str | None:
    """What its command read, such as the whole source of the GPU load."""
    benchmark = BENCHMARKS[attempt.request.benchmark]
    if isinstance(benchmark.shape, Groups):
        return collective_script() if _is_direct(attempt) else None
    return (
        if_known(lambda: command_for(judged, attempt.request).stdin)
        if isinstance(benchmark.shape, OnNode)
        else None
    )


def _is_direct(attempt: Attempt) -> bool:
    return "job" in attempt.outputs and direct.is_collective(attempt.output.argv)


def _input_name(attempt: Attempt) -> str:
    return f"{attempt.request.benchmark}-input.txt"


def _benchmark_commands(failures: list[Attempt], inputs: Container[str]) -> Iterator[str]:
    for attempt in {bool(attempt.request.rails): attempt for attempt in reversed(failures)}.values():
        yield f"# {attempt.request.benchmark} on {fold(attempt.request.nodes)}"
        name = _input_name(attempt)
        if _is_direct(attempt) and attempt.request.nodes[1:]:
            yield f"# Leave `python3 - id < files/{name}` running on the first node, and use its --id:"
        for role in ("server", "client", "job", *(f"job:{node}" for node in attempt.request.nodes)):
            if role in attempt.outputs:
                node, output = attempt.outputs[role]
                yield f"# On {node}{', first' if role == 'server' else ''}:"
                yield output.command_line + (f" < files/{name}" if name in inputs else "")
