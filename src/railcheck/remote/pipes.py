"""Transports that start a program on the controller: this machine itself, or any command with a pipe."""

import re
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager

from railcheck.remote.child import Child
from railcheck.remote.gate import LOGINS_PER_SERVER, Gate
from railcheck.remote.settings import Target
from railcheck.remote.transport import LostError, Pipe

PLACEHOLDER = re.compile(r"\{(address|name)\}")


class CommandTransport:
    """Appends one word, `sh`, which reads the same whether or not the command joins its arguments."""

    python = "python3"
    files_per_node = 2

    def __init__(self, argv_template: Sequence[str]) -> None:
        self._template = tuple(argv_template)
        self._gate = Gate(LOGINS_PER_SERVER)  # The command may log in to one jump host for every node.

    def turn(self, target: Target) -> AbstractContextManager[object]:
        return self._gate.turn()

    def open(self, target: Target) -> Pipe:
        argv = [*self._fill(target), "sh"]
        try:
            return Child(argv)
        except OSError as error:
            raise LostError(
                "node-unreachable",
                f"Cannot start {argv[0]} here ({error.strerror}); install it or correct `transport`.",
            ) from error

    def close(self) -> None:
        """The pipes share nothing."""

    def _fill(self, target: Target) -> list[str]:
        argv: list[str] = []
        for template in self._template:
            word = PLACEHOLDER.sub(lambda match: getattr(target, match[1]), template)
            if word.startswith("-") and not template.startswith("-") and "--" not in argv:
                raise LostError(
                    "node-unreachable",
                    f"The transport command would take {template} for an option, as it begins with a dash; "
                    "correct it, or put `--` before it in the command.",
                )
            argv.append(word)
        return argv


class LocalTransport(CommandTransport):
    """Every target is this machine."""

    def __init__(self, python: str = sys.executable) -> None:
        super().__init__(())
        self.python = python
