"""`railcheck compare`: what got worse, better or went missing between two runs."""

from pathlib import Path
from typing import Annotated

import typer

from railcheck.cli.exits import refuse

_REGRESSED = 1
_RUN_ENTRIES = ("index.html", "tests.html", "results.json", "junit.xml", "allure-results", "evidence", "rma")


def compare(
    old: Annotated[
        Path, typer.Argument(metavar="OLD", help="The earlier run's folder, or its results.json.")
    ],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The later run's folder, or its results.json.")],
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the page here, not to compare-OLD-NEW.html.")
    ] = None,
) -> None:
    """Show what got worse, better or went missing between two runs, beside what was changed."""
    # Imported late, so that --help starts fast.
    from rich.console import Console

    from railcheck.report import compare as comparison
    from railcheck.report import text
    from railcheck.report.compare import show
    from railcheck.report.run_folder import RunError, read_results

    try:
        outcome = comparison.compare(read_results(old), read_results(new))
    except (RunError, comparison.UnlikeRuns) as error:
        refuse("compare", text.one_line(str(error), 2000))
    names = _name(old), _name(new)
    page = html or Path(f"compare-{text.file_name(names[0])}-{text.file_name(names[1])}.html")
    try:
        if _is_of_a_run(page, old, new):
            refuse("compare", text.one_line(f"{page} belongs to a run; give --html another path"))
        page.parent.mkdir(parents=True, exist_ok=True)
        page.write_text(show.page(outcome, *names), encoding="utf-8")
    except OSError as error:
        refuse("compare", text.one_line(f"cannot write {page}: {error.strerror}"))
    show.summary(outcome, page, Console())
    if outcome.regressed:
        raise typer.Exit(_REGRESSED)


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
