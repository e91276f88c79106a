"""`railcheck run`, `demo` and `plan`: pytest on the four suites, wherever they are installed."""

import argparse
from pathlib import Path
from typing import Annotated

import typer

from railcheck.cli.exits import Finished
from railcheck.plugin.options import LOADS_GPUS, OPTIONS
from railcheck.suite_files import suites_root

PASS_THROUGH = {"allow_extra_args": True, "ignore_unknown_options": True}
_PLAN_OPTIONS = ("--pairs", "--nodes", "--partners", "--soak")
_SUITE_HELP = [
    ("-m fabric|gpu|rdma|nccl", "one suite; fabric only reads and pings, unless dcgm_level is set:"),
    ("", f"then {LOADS_GPUS}"),
]

Inventory = Annotated[str, typer.Argument(metavar="FILE", help="The inventory.")]


def options_help(command: str) -> str:
    flags = _PLAN_OPTIONS if command == "plan" else tuple(OPTIONS)
    rows = [] if command == "plan" else [*_SUITE_HELP]
    for flag in flags:
        value = OPTIONS[flag].get("metavar") or "|".join(OPTIONS[flag].get("choices", ()))
        rows.append((f"{flag}={value}" if value else flag, OPTIONS[flag]["help"]))
    return "\b\n" + "\n".join(f"{usage:24} {text}" for usage, text in rows)


def run(context: typer.Context, file: Inventory) -> None:
    """Check the cluster that FILE describes. Further arguments go to pytest."""
    _pytest(_as_file(file), context.args)


def demo(context: typer.Context) -> None:
    """Check eight simulated nodes, healthy unless given a --fault."""
    _pytest(suites_root() / "inventories" / "demo.yaml", context.args)


def plan(
    context: typer.Context,
    file: Inventory,
    every_command: Annotated[bool, typer.Option("--all", help="List every round and every command.")] = False,
) -> None:
    """Show the phases, sample commands, limits and duration of a run, without connecting."""
    import pytest

    from railcheck.inventory.load import load
    from railcheck.inventory.model import InventoryError
    from railcheck.plugin.settings import scope_from
    from railcheck.report.plan import plan_lines

    parser = argparse.ArgumentParser(prog="railcheck plan FILE", add_help=False)
    for flag in _PLAN_OPTIONS:
        parser.add_argument(flag, **OPTIONS[flag])
    option = parser.parse_args(context.args, argparse.Namespace(load_busy_nodes=False))
    try:
        inventory = load(_as_file(file))
        scope = scope_from(inventory, option)
    except (InventoryError, pytest.UsageError) as error:
        typer.echo(f"ERROR: {error}", err=True)
        raise typer.Exit(pytest.ExitCode.USAGE_ERROR) from None
    for line in plan_lines(inventory, scope, every_command=every_command):
        typer.echo(line)


def _as_file(argument: str) -> Path:
    if argument.startswith("-"):
        raise typer.BadParameter(f"the inventory comes first, before {argument}")
    return Path(argument)


def _pytest(inventory: Path, arguments: list[str]) -> None:
    import pytest

    import railcheck.plugin.hooks  # noqa: F401 (once pytest has started, it recompiles all that this imports)

    root = suites_root()
    ini = str(root / "pytest.ini")
    own = [
        ini,  # Without any path, pytest would load the conftest.py of the working directory.
        "-c",
        ini,
        f"--rootdir={root}",
        "-o",
        f"cache_dir={Path.cwd() / '.pytest_cache'}",
    ]
    raise Finished(int(pytest.main([*own, f"--railcheck={inventory}", *arguments])))
