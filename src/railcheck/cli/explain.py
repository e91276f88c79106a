"""`railcheck explain`: read a log, and say what it shows."""

import json
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from railcheck.cli.exits import refuse

MAX_LOG_MIB = 32
_CONVERT = "Convert it with `iconv -f UTF-16 -t UTF-8`, or drop stray bytes with `iconv -c -t UTF-8`"


def explain(
    file: Annotated[str, typer.Argument(metavar="FILE", help="The log, or - for standard input.")],
    json_output: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    inventory: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also judge the speed, by this inventory's limits.")
    ] = None,
) -> None:
    """Say why a run failed or what it measured, from a log of NCCL, perftest, a launcher or the kernel."""
    from railcheck.diagnose.explain import explanation, text  # Imported late, so that --help starts fast.
    from railcheck.inventory.load import load
    from railcheck.inventory.model import InventoryError

    try:
        cluster = load(inventory) if inventory else None
    except InventoryError as error:
        refuse("explain", str(error))
    found = explanation.explain(_read(file), cluster)
    typer.echo(json.dumps(found.as_json()) if json_output else text.as_text(found))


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
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        refuse("explain", f"{name} is not UTF-8 text (line {line}). {_CONVERT}")
    # UTF-16 without a byte-order mark decodes, with a NUL beside each letter.
    if text.count("\0") > len(text) / 3:
        refuse("explain", f"{name} is not UTF-8 text: it is full of NUL bytes. {_CONVERT}")
    if not text.strip():
        refuse("explain", f"{name} is empty")
    return text
