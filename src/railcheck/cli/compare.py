"""`railcheck compare`: what got worse, better or went missing between two runs."""

from pathlib import Path
from typing import Annotated

import typer

from railcheck.cli.exits import refuse

_REGRESSED = 1
_RUN_ENTRIES = ("index.html", "tests.html", "results.json", "junit.xml", "allure-results", "evidence", "rma")


def compare(
    runs: Annotated[
        list[Path],
        typer.Argument(metavar="OLD NEW [LATER...]", help="Each is a run's folder, or its results.json."),
    ],
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the page here, not to compare-OLD-NEW.html.")
    ] = None,
) -> None:
    """Show what got worse, better or went missing between two runs; or, over more, each part's trend."""
    # Imported late, so that --help starts fast.
    from railcheck.measure.store import EvidenceError
    from railcheck.report import text
    from railcheck.report.compare import UnlikeRuns
    from railcheck.report.run_folder import RunError

    if len(runs) < 2:
        raise typer.BadParameter("name at least two runs")
    page = html or Path(f"compare-{text.file_name(_name(runs[0]))}-{text.file_name(_name(runs[-1]))}.html")
    try:
        if _is_of_a_run(page, *runs):
            refuse("compare", text.one_line(f"{page} belongs to a run; give --html another path"))
        is_worse = (_two if len(runs) == 2 else _many)(runs, page)
    except (RunError, EvidenceError, UnlikeRuns) as error:
        refuse("compare", text.one_line(str(error), 2000))
    except OSError as error:
        refuse("compare", text.one_line(f"cannot write {page}: {error.strerror}"))
    if is_worse:
        raise typer.Exit(_REGRESSED)


def _two(runs: list[Path], page: Path) -> bool:
    from rich.console import Console

    from railcheck.report import compare as comparison
    from railcheck.report.compare import show
    from railcheck.report.run_folder import read_results

    outcome = comparison.compare(*map(read_results, runs))
    _write(page, show.page(outcome, *map(_name, runs)))
    show.summary(outcome, page, Console())
    return outcome.regressed


def _many(runs: list[Path], page: Path) -> bool:
    from rich.console import Console

    from railcheck.report.compare import show_trends
    from railcheck.report.compare.counters import read_counters
    from railcheck.report.compare.trends import trends
    from railcheck.report.run_folder import read_results

    # Without their checks, which are most of a run and have no part in a trend.
    results = {run: read_results(run).model_copy(update={"checks": []}) for run in runs}
    in_order = sorted(runs, key=lambda run: results[run].started)
    found = trends([results[run] for run in in_order], list(map(read_counters, in_order)))
    _write(page, show_trends.page(found, [(_name(run), results[run]) for run in in_order]))
    show_trends.summary(found, len(runs), page, Console())
    return any(each.is_sliding for each in found.figures)


def _write(page: Path, html: str) -> None:
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_text(html, encoding="utf-8")


def _name(run: Path) -> str:
    run = run.resolve()
    if run.is_dir():
        return run.name
    return run.parent.name if run.name == "results.json" else run.stem


def _is_of_a_run(page: Path, *runs: Path) -> bool:
    """Whether writing the page would replace a file of these runs or any other, or add to evidence."""
    page = page.resolve()
    for folder in page.parents:
        if (folder / "results.json").is_file():
            entry = page.relative_to(folder).parts[0]
            if entry in _RUN_ENTRIES:
                return True
    return page in (run.resolve() for run in runs)
