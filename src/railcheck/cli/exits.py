"""How a command ends early."""

from typing import NoReturn

import typer

INTERRUPTED = 2
BAD_INPUT = 4


class Finished(BaseException):
    """Carries an exit code past typer, which has its own use for 2."""

    def __init__(self, exit_code: int) -> None:
        self.exit_code = exit_code


def refuse(command: str, message: str) -> NoReturn:
    for line in message.splitlines():
        typer.echo(f"railcheck {command}: {line}", err=True)
    raise typer.Exit(BAD_INPUT)
