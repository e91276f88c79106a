"""`railcheck setup`: configure the fabric that an inventory declares."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from railcheck.cli.exits import INTERRUPTED, Finished, refuse


def setup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The inventory.")],
    apply: Annotated[bool, typer.Option("--apply", help="Make the changes, after asking.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="With --apply: do not ask.")] = False,
    nodes: Annotated[str | None, typer.Option(metavar="NODESET", help="Only these nodes.")] = None,
    simulate: Annotated[bool, typer.Option("--simulate", help="Rehearse on the simulator.")] = False,
    fault: Annotated[
        list[str] | None, typer.Option(metavar="CAUSE@NODESET[/PART]", help="A simulated fault. Repeats.")
    ] = None,
) -> None:
    """Show, or with --apply make, the changes that bring the nodes' ports to what FILE declares."""
    from railcheck.bringup.errors import BringupError
    from railcheck.bringup.setup import run
    from railcheck.inventory.load import load
    from railcheck.inventory.model import InventoryError
    from railcheck.measure.connect import open_cluster

    if yes and not apply:
        refuse("setup", "--yes only answers the question of --apply. Add --apply")
    if apply and not yes and not (sys.stdin and sys.stdin.isatty()):
        refuse("setup", "--apply asks first, and there is no terminal to ask on. Add --yes")
    try:
        inventory = load(file)
        names = inventory.select("--nodes", nodes)
        simulated = simulate or inventory.document.transport == "simulator"
        if fault and not simulated:
            refuse("setup", "--fault is for the simulator only; add --simulate to rehearse")
        cluster = open_cluster(inventory, simulated=simulated, faults=fault or ())
    except (InventoryError, ValueError) as error:
        refuse("setup", str(error))
    if simulated:
        typer.echo("SIMULATED: no real node is read or changed.")
    try:
        with closing(cluster):
            if not apply:
                raise typer.Exit(run.dry_run(cluster, inventory, names, typer.echo))
            raise typer.Exit(
                run.set_up(
                    cluster,
                    inventory,
                    names,
                    typer.echo,
                    confirm=lambda question: yes or typer.confirm(question),
                    reports=Path("reports"),
                    simulated=simulated,
                )
            )
    except BringupError as error:
        refuse("setup", str(error))
    except (KeyboardInterrupt, typer.Abort):
        typer.echo("railcheck setup: interrupted. Run it again to see what is left.", err=True)
        raise Finished(INTERRUPTED) from None
