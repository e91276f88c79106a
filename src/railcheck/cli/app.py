"""The `railcheck` command. Each subcommand imports what it needs only when it runs."""

import sys
from typing import Annotated

import typer

from railcheck.cli import compare, discover, explain, run, setup
from railcheck.cli.exits import BAD_INPUT, Finished

_CLICK_USAGE_ERROR = 2

app = typer.Typer(
    no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"railcheck {version('railcheck')}")
        raise typer.Exit


@app.callback()
def _railcheck(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Decide whether a multi-node GPU cluster is fit to accept and, if not, name the part to fix."""


for command in (run.run, run.demo, run.plan):
    app.command(context_settings=run.PASS_THROUGH, epilog=run.options_help(command.__name__))(command)
for other in (discover.discover, setup.setup, explain.explain, compare.compare):
    app.command()(other)


def main() -> None:
    try:
        app()
    except Finished as finished:
        sys.exit(finished.exit_code)
    except SystemExit as stopped:  # Here 2 means an interrupted run.
        sys.exit(BAD_INPUT if stopped.code == _CLICK_USAGE_ERROR else stopped.code)
