"""`railcheck explain`: read a log, and say what it shows."""

import json
import sys
from contextlib import nullcontext
from typing import Annotated

import typer

from railcheck.cli.exits import refuse

MAX_LOG_MIB = 32


def explain(
    file: Annotated[str, typer.Argument(metavar="FILE", help="The log, or - for standard input.")],
    json_output: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Say what a log of nccl-tests, perftest, mpirun or nvidia-smi topo -m shows, and the likely causes."""
    from railcheck.diagnose.explain import explanation  # Imported late, so that --help starts fast.

    found = explanation.explain(_read(file))
    typer.echo(json.dumps(found.as_json()) if json_output else found.as_text())


def _read(file: str) -> str:
    name = "standard input" if file == "-" else repr(file)
    limit = MAX_LOG_MIB * 2**20
    try:
        with nullcontext(sys.stdin.buffer) if file == "-" else open(file, "rb") as stream:
            data = stream.read(limit + 1)
    except OSError as error:
        refuse("explain", f"cannot read {name}: {error.strerror}")
    if len(data) > limit:
        refuse("explain", f"{name} is over the limit of {MAX_LOG_MIB} MiB; cut it down to one run")
    text = data.decode("utf-8-sig", errors="replace")
    if not text.strip():
        refuse("explain", f"{name} is empty")
    return text
