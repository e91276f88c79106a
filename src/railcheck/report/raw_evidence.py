"""What the nodes said of a finding's parts, and of the parts in the same places on a healthy node."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from railcheck.diagnose.leads import cause_of
from railcheck.diagnose.results import Attachment, Finding
from railcheck.judge.facts import Fleet, Gpu, Node, reads
from railcheck.judge.facts.caching import if_known
from railcheck.judge.records import NodeRecord
from railcheck.measure.judged_run import JudgedRun
from railcheck.report.attachments import of_one_gpu

AFTER_LOAD = " after the load"
_OF_HARDWARE = re.compile(
    r"mlx|nvrm|nvidia|pci|aer|infiniband|rdma|mce|edac|nvme|hardware error|memory failure", re.I
)


def control_for(
    node: Node, findings: Iterable[Finding], candidates: Iterable[str], fleet: Fleet
) -> Node | None:
    """The first like node against which nothing was found."""
    blamed = {part.node for finding in findings for part in finding.parts}
    others = (fleet.node(name) for name in candidates if name not in blamed)
    return next((each for each in others if not each.lost and _build(each) == _build(node)), None)


def _build(node: Node) -> tuple[object, ...]:
    return len(node.ports), node.expect.gpus, node.expect.gpu_model


def raw_evidence(node: Node, faulty: Node, finding: Finding, judged: JudgedRun) -> list[Attachment]:
    """From the faulty node itself, or from its control."""
    after = Node(node.inventory, node.spec, judged.records.nodes["after"].get(node.name, NodeRecord()))
    before = dict(_pieces(node, faulty, finding, node))
    later = {} if after.lost else dict(_pieces(after, faulty, finding, node))
    pieces = before | {title + AFTER_LOAD: text for title, text in later.items() if text != before.get(title)}
    return [
        Attachment(title=title, text=text.partition("\n    Processes")[0])
        for title, text in pieces.items()
        if text
    ]


def _pieces(node: Node, faulty: Node, finding: Finding, before: Node) -> Iterator[tuple[str, str]]:
    transcript = node.evidence.transcript
    for part in (part for part in finding.parts if part.node == faulty.name):
        gpus = [gpu for gpu in if_known(lambda: before.gpus) or () if gpu.index == part.gpu]
        if part.hca:
            port = node.ports[faulty.ports.index(faulty.port(part.hca))]
            pieces = if_known(port.raw_evidence) or []
            yield from ((f"{part.hca} {title}", _one_value_a_line(text)) for title, text in pieces)
        elif gpus:
            yield from if_known(Gpu(node, gpus[0].status).raw_evidence) or ()
            yield "nvlink", of_one_gpu(transcript(reads.NVLINK.key), gpus[0].index)
            yield "kernel-log", _lines_with(transcript(reads.DMESG.key), gpus[0].pci[:-2])
        else:
            yield from ((read.key, transcript(read.key)) for read in cause_of(finding.cause).shown_by)
            yield "kernel-log", hardware_lines(transcript(reads.DMESG.key))


def _lines_with(log: str, word: str) -> str:
    return "\n".join(line for line in log.splitlines() if word in line)


def _one_value_a_line(transcript: str) -> str:
    """mlxlink's JSON spreads a value over many lines, or has all on one."""
    command, _, printed = transcript.partition("\n")
    with suppress(ValueError, RecursionError):
        return "\n".join([command, *_fields(json.loads(printed), "")])
    return transcript


def _fields(value: object, name: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _fields(each, name if key == "values" else key)
    else:
        yield f"{name}: {', '.join(map(str, value)) if isinstance(value, list) else value}"


def hardware_lines(log: str) -> str:
    """The rest of a kernel log tells of the site's network, file systems and users."""
    command, *lines = log.splitlines() or [""]
    return "\n".join([command, *filter(_OF_HARDWARE.search, lines)]).strip()
