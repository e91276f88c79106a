"""One zip per faulty part, for its vendor."""

import hashlib
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path

from railcheck.diagnose.results import Attachment
from railcheck.report import pages, text
from railcheck.report.results import BundleContents, Results

_MEASUREMENTS_ON_SUMMARY = 8


@dataclass(frozen=True, slots=True)
class _Run:
    """All that a bundle may know of the run. Its other nodes are no business of the vendor's."""

    cluster: str
    version: str
    started: str
    ended: str
    simulated: bool


def bundle_name(bundle: BundleContents) -> str:
    """The bundle's path, relative to the run's folder."""
    part = bundle.parts[0]
    gpu = None if part.gpu is None else f"gpu{part.gpu}"
    words = {
        "hca": [part.node, part.hca],
        "gpu": [part.node, gpu],
        "cable": [part.node, part.hca, "cable"],
        "node": [part.node, bundle.finding.cause],
    }.get(part.type if part.node else "", [part.type, part.switch or part.hca, part.switch_port])
    return f"rma/{text.file_name('-'.join(filter(None, words)))}.zip"


def write_bundle(bundle: BundleContents, results: Results, folder: Path) -> Path:
    """Write the bundle under the run's `folder`, and return its path."""
    started, ended = text.utc(results.started), text.utc(results.ended)
    run = _Run(results.cluster, results.railcheck, started, ended, results.simulated)
    contents = _contents(bundle, run)
    sums = "".join(f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in contents.items())
    path = folder / bundle_name(bundle)
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in {**contents, "SHA256SUMS": sums.encode()}.items():
            entry = zipfile.ZipInfo(name, results.ended.timetuple()[:6])
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return path


def _contents(bundle: BundleContents, run: _Run) -> dict[str, bytes]:
    outputs = _beside(bundle.faulty, bundle.healthy)
    name = ", ".join(map(text.part_name, bundle.parts))
    shown = {"bundle": bundle, "run": run, "name": name, "identity": _identity(bundle)}
    # Failures first, but a healthy figure or two must fit beside them.
    failed = [attempt for attempt in bundle.measurements if not attempt.ok]
    passed = [attempt for attempt in bundle.measurements if attempt.ok]
    chosen = (failed[: _MEASUREMENTS_ON_SUMMARY - min(3, len(passed))] + passed)[:_MEASUREMENTS_ON_SUMMARY]
    texts = {
        "summary.html": pages.render("rma_summary.html", chosen=chosen, **shown),
        "side-by-side.html": pages.render("rma_side_by_side.html", outputs=outputs, **shown),
        "reproduce.sh": _reproduction(bundle, run, name),
    }
    for index, (title, faulty, healthy) in enumerate(outputs, 1):
        for side, output in (("faulty", faulty), ("healthy", healthy)):
            if output is not None:
                texts[f"output/{_numbered(index, title)}.{side}.txt"] = output
    for index, log in enumerate(bundle.logs, 1):
        texts[f"logs/{_numbered(index, log.title)}.txt"] = log.text
    if run.simulated:
        texts["SIMULATED.txt"] = "This bundle comes from a simulated run. It describes no real part.\n"
    contents = {path: content.encode(errors="backslashreplace") for path, content in texts.items()}
    return contents | {f"files/{text.file_name(path)}": data for path, data in bundle.files.items()}


def _beside(faulty: list[Attachment], healthy: list[Attachment]) -> list[tuple[str, str | None, str | None]]:
    """Title, faulty output, healthy output. Outputs that share a title pair up in their order."""
    unmatched = list(healthy)
    rows: list[tuple[str, str | None, str | None]] = []
    for output in faulty:
        at = next((at for at, other in enumerate(unmatched) if other.title == output.title), None)
        rows.append((output.title, output.text, None if at is None else unmatched.pop(at).text))
    return rows + [(output.title, None, output.text) for output in unmatched]


def _numbered(index: int, title: str) -> str:
    return "-".join([f"{index:02}", *re.findall(r"[A-Za-z0-9_]+", title)])[:60]


def _identity(bundle: BundleContents) -> list[tuple[str, str]]:
    rows = []
    for field, label in text.PART_FIELDS.items():
        values = [str(value) for part in bundle.parts if (value := getattr(part, field)) is not None]
        if values:
            rows.append((label, ", ".join(dict.fromkeys(values))))
    return rows


def _reproduction(bundle: BundleContents, run: _Run, name: str) -> str:
    header = [
        text.one_line(f"# {'SIMULATED. ' * run.simulated}{bundle.finding.title}: {name}, in {run.cluster}"),
        "# Run these lines by hand, each where its comment says. They do not need railcheck.",
        "",
    ]
    # A line break inside a comment would turn the rest of it into a command.
    lines = [text.printable(line).replace("\n", " ") for line in bundle.reproduce]
    return "\n".join(header + lines) + "\n"
