"""Allure's result files. They are written after the diagnosis, on which their categories depend."""

import json
import uuid
from html import escape
from pathlib import Path
from typing import Any, get_args

from railcheck.diagnose.results import Attachment, Check, Finding, Kind
from railcheck.report import standing, text
from railcheck.report.check_groups import finding_numbers
from railcheck.report.results import Results

_STATUS = {
    "passed": "passed",
    "failed": "failed",
    "not_checked": "broken",
    "not_applicable": "skipped",
    "waived": "skipped",
}
_FINDINGS_ON_OVERVIEW = 20


def write(results: Results, folder: Path) -> None:
    """Fill `folder`, which is the one to give to `allure generate`."""
    folder.mkdir(parents=True, exist_ok=True)
    numbers = finding_numbers(results.findings)
    explanations = [_explanation(number, finding) for number, finding in enumerate(results.findings, 1)]
    tags = [{"name": "tag", "value": mark} for mark in standing.all_marks(results)]
    # Checks only read stored evidence, so a duration of their own would mean nothing.
    time_ms = int(results.ended.timestamp() * 1000)
    for check in results.checks:
        # A rehearsal must not enter the real cluster's history.
        history = text.digest(f"{results.cluster}\n{results.simulated}\n{check.id}")[:32]
        identity = uuid.UUID(text.digest(f"{history}{time_ms}")[:32], version=4)
        result = _result(check, explanations[numbers[check.id] - 1] if check.id in numbers else None)
        result["labels"] += tags
        result["attachments"] = [_attach(attachment, folder) for attachment in check.attachments]
        result.update(uuid=str(identity), historyId=history, testCaseId=history, start=time_ms, stop=time_ms)
        with open(f"{folder}/{identity}-result.json", "wb", buffering=0) as file:
            file.write(json.dumps(result).encode())
    (folder / "categories.json").write_text(json.dumps(_categories(), indent=1), encoding="ascii")
    (folder / "environment.properties").write_text(_environment(results), encoding="ascii")


def _result(check: Check, explanation: tuple[str, str] | None) -> dict[str, Any]:
    said = text.printable("\n".join(filter(None, (check.message, *check.notes))))
    if check.outcome == "waived":
        said = f"Waived: {said}"
    subjects = check.subjects
    node = "cluster" if len({subject.node for subject in subjects}) > 2 or not subjects else subjects[0].node
    groups = {"parentSuite": check.suite, "suite": node, "subSuite": check.name, "framework": "railcheck"}
    result: dict[str, Any] = {
        "name": text.printable(check.id.partition("::")[2] or check.id),
        "fullName": text.printable(check.id),
        "status": _STATUS[check.outcome],
        "stage": "finished",
        "labels": [{"name": name, "value": text.printable(value)} for name, value in groups.items()],
        "parameters": _parameters(check),
    }
    if explanation:
        # Allure groups a category by message, so a finding's checks share one, and keep their own below it.
        result["statusDetails"] = {"message": explanation[0], "trace": said}
        result["descriptionHtml"] = f"{explanation[1]}<br><br>This check: {escape(said)}"
    elif said:
        result["statusDetails"] = {"message": said, "flaky": check.outcome == "passed" and bool(check.notes)}
    return result


def _parameters(check: Check) -> list[dict[str, object]]:
    subjects = check.subjects
    stable = ", ".join(map(str, subjects)) if len(subjects) <= 2 else text.places(subjects)
    varying = {
        "measured": text.quantity(check.measured, check.unit),
        "limit": text.quantity(check.limit, check.unit),
        "limit source": check.limit_source or "",
    }
    return [
        {"name": name, "value": text.printable(value), "excluded": name in varying}
        for name, value in {"subject": stable, **varying}.items()
        if value
    ]


def _headline(finding: Finding) -> str:
    return text.one_line(finding.headline)


def _explanation(number: int, finding: Finding) -> tuple[str, str]:
    """A message and an HTML description. Allure would read a plain description as Markdown."""
    message = f"[{finding.kind}] Finding {number}. {_headline(finding)}"
    paragraphs = (_headline(finding), *finding.evidence[:8], f"What to do: {finding.advice}")
    return message, "<br><br>".join(escape(text.one_line(paragraph)) for paragraph in paragraphs)


def _attach(attachment: Attachment, folder: Path) -> dict[str, str]:
    """Named by content, since one job's output is attached to many checks."""
    path = folder / f"{text.digest(attachment.text)[:32]}-attachment.txt"
    if not path.exists():
        path.write_text(text.printable(attachment.text), encoding="utf-8")
    return {"name": text.one_line(attachment.title), "source": path.name, "type": "text/plain"}


def _categories() -> list[dict[str, object]]:
    return [
        {"name": kind, "matchedStatuses": ["failed", "broken"], "messageRegex": rf"(?s)\[{kind}\] Finding .*"}
        for kind in get_args(Kind)
    ]


def _environment(results: Results) -> str:
    marks = standing.marks(results) | {m: " ".join(each) for m, each in standing.loose_marks(results).items()}
    values = {"Verdict": " ".join((results.verdict, *marks)), **marks}
    for number, finding in enumerate(results.findings[:_FINDINGS_ON_OVERVIEW], 1):
        values[f"Finding.{number}"] = _headline(finding)
    values |= {
        "Findings": str(len(results.findings)),
        "Cluster": results.cluster,
        "Usable.nodes": results.usable_nodes or "none",
        "Started": text.utc(results.started),
        "Ended": text.utc(results.ended),
        "Notices": " ".join(standing.notices(results)),
        "Inventory.SHA-256": results.inventory_sha256,
        "railcheck": results.railcheck,
    }
    return "".join(f"{key}={_property(value)}\n" for key, value in values.items() if value)


def _property(value: str) -> str:
    """Java's properties format: backslashes escape, and the rest of Unicode is written in UTF-16 units."""
    data = text.one_line(value, 4000).replace("\\", "\\\\").encode("utf-16-be")
    units = (int.from_bytes(data[at : at + 2], "big") for at in range(0, len(data), 2))
    return "".join(chr(unit) if unit < 0x7F else f"\\u{unit:04x}" for unit in units)
