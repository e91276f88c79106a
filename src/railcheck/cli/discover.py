"""`railcheck discover`: draft an inventory from live nodes."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from railcheck.cli.exits import INTERRUPTED, Finished, refuse


def discover(
    nodes: Annotated[
        str | None,
        typer.Argument(metavar="NODESET", help="Host names, such as 'gpu[01-64]'. Optional for local."),
    ] = None,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="The cabling CSV goes beside it.")
    ] = Path("site.yaml"),
    force: Annotated[bool, typer.Option("--force", help="Overwrite the two files.")] = False,
    transport: Annotated[
        str,
        typer.Option(
            metavar="HOW",
            help="ssh, local for this machine, kubernetes, or a command such as 'ssh {address}'.",
        ),
    ] = "ssh",
    # Scripts may pass it. Virtual machines are drafted as such without it.
    virtual_machines: Annotated[bool, typer.Option("--virtual-machines", hidden=True)] = False,
    selector: Annotated[
        str | None,
        typer.Option("-l", "--selector", metavar="LABELS", help="Kubernetes nodes, in place of NODESET."),
    ] = None,
    image: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of the pods, with Python and the tools.")
    ] = None,
    namespace: Annotated[str | None, typer.Option(metavar="NAME", help="Of the pods.")] = None,
    kubeconfig: Annotated[
        Path | None, typer.Option(metavar="FILE", help="In place of kubectl's own.")
    ] = None,
    context: Annotated[str | None, typer.Option(metavar="NAME", help="In the kubeconfig.")] = None,
    user: Annotated[str | None, typer.Option(metavar="NAME", help="The SSH user.")] = None,
    port: Annotated[int | None, typer.Option(metavar="N", min=1, max=65535, help="The SSH port.")] = None,
    key: Annotated[Path | None, typer.Option(metavar="FILE", help="The private key.")] = None,
    known_hosts: Annotated[Path | None, typer.Option(metavar="FILE", help="The trusted host keys.")] = None,
    jump: Annotated[str | None, typer.Option(metavar="[USER@]HOST[:PORT]", help="A jump host.")] = None,
    ssh_config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="In place of ~/.ssh/config.")
    ] = None,
    accept_new_host_keys: Annotated[
        bool, typer.Option("--accept-new-host-keys", help="Trust hosts that are not known yet.")
    ] = False,
) -> None:
    """Draft an inventory and a cabling plan from what the nodes show. It only reads."""
    from railcheck.bringup.discover import run
    from railcheck.bringup.errors import BringupError
    from railcheck.measure.connect import open_cluster

    ssh = {
        "user": user,
        "port": port,
        "key": key,
        "known_hosts": known_hosts,
        "config": ssh_config,
        "jump": jump,
        "accept_new_host_keys": accept_new_host_keys,
    }
    pods = {"image": image, "namespace": namespace, "kubeconfig": kubeconfig, "context": context}
    try:
        request = run.prepare(
            nodes, ssh, output, force=force, transport=transport, pods=pods, selector=selector
        )
        cluster = open_cluster(request.hosts, simulated=False)
    except (BringupError, ValueError) as error:
        refuse("discover", str(error))
    try:
        with closing(cluster):
            raise typer.Exit(run.discover(cluster, request, typer.echo))
    except BringupError as error:
        refuse("discover", str(error))
    except KeyboardInterrupt:
        typer.echo("railcheck discover: interrupted.", err=True)
        raise Finished(INTERRUPTED) from None
