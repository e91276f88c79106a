"""Complete the results that allure-pytest wrote with what only the diagnosis knows."""

import json
import uuid
from collections.abc import Iterator
from html import escape
from pathlib import Path, PurePosixPath
from typing import Any, get_args

from railcheck.diagnose.results import Attachment, Check, Finding, Kind
from railcheck.report import qualifiers, text
from railcheck.report.check_groups import finding_numbers
from railcheck.report.results import Results

UNFINISHED = "allure-results.unfinished"
"""In the run's folder."""
ENVIRONMENT = "environment.properties"

_STATUS = {
    "passed": "passed",
    "failed": "failed",
    "not_checked": "broken",
    "not_applicable": "skipped",
    "waived": "skipped",
}
_FINDINGS_ON_OVERVIEW = 20


def complete(results: Results, folder: Path) -> None:
    numbers = finding_numbers(results.findings)
    explanations = [_explanation(number, finding) for number, finding in enumerate(results.findings, 1)]
    tags = [{"name": "tag", "value": mark} for mark in qualifiers.all_marks(results)]
    for check, path, result in _written(results, folder):
        # A rehearsal must not enter the real cluster's history.
        history = text.digest(f"{results.cluster}\n{results.simulated}\n{check.id}")[:32]
        result.update(status=_STATUS[check.outcome], historyId=history, testCaseId=history)
        result["labels"] = [*_with_suites(result.get("labels", []), check), *tags]
        result["parameters"] = [*_parameters(check), *result.get("parameters", ())]
        result.setdefault("attachments", []).extend(_attach(each, folder) for each in check.attachments)
        _explain(result, check, explanations[numbers[check.id] - 1] if check.id in numbers else None)
        path.write_bytes(json.dumps(result).encode())
    (folder / "categories.json").write_text(json.dumps(_categories(), indent=1), encoding="ascii")
    (folder / ENVIRONMENT).write_text(_environment(results), encoding="ascii")


def _written(results: Results, folder: Path) -> Iterator[tuple[Check, Path, dict[str, Any]]]:
    """allure-pytest never saw the checks that did not run, so those start from their names."""
    checks = {text.printable(check.id): check for check in results.checks}
    unseen = dict(checks)
    for path in list(folder.glob("*-result.json")):
        result = json.loads(path.read_bytes())
        unseen.pop(result["fullName"], None)
        yield checks[result["fullName"]], path, result
    ended_ms = int(results.ended.timestamp() * 1000)
    for name, check in unseen.items():
        result = {"uuid": str(uuid.uuid4()), "name": name.partition("::")[2], "fullName": name}
        yield check, folder / f"{result['uuid']}-result.json", result | {"start": ended_ms, "stop": ended_ms}


def _with_suites(labels: list[dict[str, str]], check: Check) -> list[dict[str, str]]:
    """Ours replace the folder, file and class that allure-pytest groups by, but not a site's own choice."""
    file, *classes = check.id.partition("[")[0].split("::")[:-1] or [""]
    path = PurePosixPath(file)
    stock = {"parentSuite": ".".join(path.parts[:-1]), "suite": path.stem, "subSuite": " > ".join(classes)}
    kept = [label for label in labels if stock.get(label["name"], ...) != label.get("value")]
    subjects = check.subjects
    node = "cluster" if len({subject.node for subject in subjects}) > 2 or not subjects else subjects[0].node
    ours = {"parentSuite": check.suite, "suite": node, "subSuite": check.name}
    chosen = {label["name"] for label in kept}
    return kept + [{"name": k, "value": text.printable(v)} for k, v in ours.items() if k not in chosen]


def _explain(result: dict[str, Any], check: Check, explanation: tuple[str, str] | None) -> None:
    said = text.printable("\n".join(filter(None, (check.message, *check.notes))))
    if check.outcome == "waived":
        said = f"Waived: {said}"
    if explanation:
        # Allure groups a category by message, so a finding's checks share one, and keep their own below it.
        result["statusDetails"] = {"message": explanation[0], "trace": said}
        own = result.get("descriptionHtml") or escape(result.get("description", ""))
        paragraphs = (explanation[1], f"This check: {escape(said)}", own)
        result["descriptionHtml"] = "<br><br>".join(filter(None, paragraphs))
    elif said:
        result["statusDetails"] = {"message": said, "flaky": check.outcome == "passed" and bool(check.notes)}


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
    marks = qualifiers.marks(results) | {
        m: " ".join(each) for m, each in qualifiers.loose_marks(results).items()
    }
    values = {"Verdict": " ".join((results.verdict, *marks)), **marks}
    for number, finding in enumerate(results.findings[:_FINDINGS_ON_OVERVIEW], 1):
        values[f"Finding.{number}"] = _headline(finding)
    values |= {
        "Checks": qualifiers.counts_in_words(results),
        "Findings": str(len(results.findings)),
        "Cluster": results.cluster,
        "Usable.nodes": results.usable_nodes or "none",
        "Started": text.utc(results.started),
        "Ended": text.utc(results.ended),
        "Notices": " ".join(qualifiers.notices(results)),
        "Inventory.SHA-256": results.inventory_sha256,
        "railcheck": results.railcheck,
    }
    return "".join(f"{key}={_property(value)}\n" for key, value in values.items() if value)


def _property(value: str) -> str:
    """Java's properties format: backslashes escape, and the rest of Unicode is written in UTF-16 units."""
    data = text.one_line(value, 4000).replace("\\", "\\\\").encode("utf-16-be")
    units = (int.from_bytes(data[at : at + 2], "big") for at in range(0, len(data), 2))
    return "".join(chr(unit) if unit < 0x7F else f"\\u{unit:04x}" for unit in units)
