"""The RMA bundle of a link between switches: of the whole fabric's listings, only that link's own lines."""

import re
from collections.abc import Iterator, Sequence

from railcheck.diagnose.results import Attachment, Finding, Part
from railcheck.judge.facts import keys
from railcheck.judge.records import Phase, Readings
from railcheck.measure.judged_run import JudgedRun
from railcheck.remote.protocol import Output
from railcheck.report.results import BundleContents


def link_contents(finding: Finding, judged: JudgedRun) -> BundleContents:
    readings = judged.records.nodes
    sweeps, before = (_outputs(readings, "before", key) for key in (keys.IB_FABRIC, keys.SWITCH_COUNTERS))
    listings = {
        "ibnetdiscover": sweeps,
        "ibqueryerrors before the load": before,
        "ibqueryerrors after the load": _outputs(readings, "after", keys.SWITCH_COUNTERS),
    }
    return BundleContents(
        finding=finding.model_copy(update={"checks": []}),
        parts=finding.parts,
        measurements=[],
        faulty=[
            Attachment(title=title, text=_excerpt(outputs, finding.parts))
            for title, outputs in listings.items()
            if outputs
        ],
        healthy=[],
        control=None,
        logs=[],
        missing=["The cable's serial and the switches' logs can be read only on the switches."],
        reproduce=[
            line
            for node, output in (*sweeps[:1], *before[:1])
            for line in (f"# On {node}:", output.command_line)
        ],
    )


def _outputs(readings: Readings, phase: Phase, prefix: str) -> list[tuple[str, Output]]:
    return [
        (name, output)
        for name, record in readings[phase].items()
        for key, output in record.outputs.items()
        if key.startswith(prefix) and not output.problem
    ]


def _excerpt(outputs: Sequence[tuple[str, Output]], ends: Sequence[Part]) -> str:
    lines = [line for _, output in outputs for line in _own_lines(output.stdout, ends)]
    return "\n".join([f"$ {outputs[0][1].command_line}", *(lines or ["(neither port is listed)"])])


def _own_lines(text: str, ends: Sequence[Part]) -> Iterator[str]:
    """Each end's line, under the heading of its switch."""
    guids = [((end.guid or "").removeprefix("0x"), end.switch_port) for end in ends]
    patterns = [rf'"S-{guid}"\[{port}\]|GUID 0x0*{guid.lstrip("0")} port {port}:' for guid, port in guids]
    is_own, heading = re.compile("|".join(patterns)).search, ""
    for line in text.splitlines():
        if line.startswith(("Switch", "Errors for")):
            heading = line
        elif is_own(line):
            yield from (heading, line)
