"""One outside command that loads nothing, declared once: how it is run, where, and how it is parsed."""

import math
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Generic, Literal, TypeVar

from railcheck.judge.checking import NotChecked
from railcheck.remote.protocol import Command
from railcheck.tools import Argv, Unreadable

T = TypeVar("T")

_PORT_FACT = re.compile(r"\{(netdev|pci|card|hca|port)\}")
_PLAIN_NAME = re.compile(r"\w[\w.:@+-]*", re.ASCII)


@dataclass(frozen=True)
class Read(Generic[T]):
    argv: Argv
    """Run without a shell. Per port, `{netdev}`, `{pci}`, `{card}`, `{hca}` and `{port}` are filled in."""
    parse: Callable[[str], T]
    """From what it printed to a value. A ValueError or a LookupError makes the check not checked."""
    _: KW_ONLY
    per: Literal["node", "port"] = "node"
    only: tuple[str, ...] = ()
    """The traits without which it is not run."""
    sudo: bool = False
    timeout_s: float = 30
    queue: str = ""
    """A node's commands start at once, except those with the same queue. Filled in like `argv`."""
    any_exit: bool = False
    """For a tool that fails as part of its answer. `parse` then gets stdout and stderr."""
    in_image: bool = False
    """It asks about the benchmarks' tools, and so runs where they are."""
    key: str = ""
    """Of its output in a run folder. A site's commands go by their command line instead."""

    def __post_init__(self) -> None:
        for name in ("argv", "only"):
            words = getattr(self, name)
            if not (isinstance(words, tuple | list) and all(isinstance(word, str) for word in words)):
                raise ValueError(f"`{name}` must be a tuple of strings, not {words!r}")
            object.__setattr__(self, name, tuple(words))
        if mistake := self._mistake():
            raise ValueError(mistake)

    def command(self, facts: Mapping[str, Callable[[], str]] | None = None) -> Command:
        """`facts` are the port's. Only those that the command names are read."""

        def filled(text: str) -> str:
            return _PORT_FACT.sub(lambda name: _plain(facts[name[1]]()), text) if facts else text

        argv = tuple(map(filled, self.argv))
        return Command(
            argv,
            self.timeout_s,
            sudo=self.sudo,
            queue=filled(self.queue),
            place="image" if self.in_image else None,
        )

    def key_of(self, command: Command) -> str:
        return self.key or site_key(command)

    def parse_or_refuse(self, text: str) -> T:
        """A site's parser need not know our error, and one node's odd output must not break the others'."""
        try:
            return self.parse(text)
        except (ValueError, LookupError) as error:
            reason = f"the output of {self.argv[0]} could not be parsed ({type(error).__name__}: {error})"
            raise Unreadable(reason) from None

    def _mistake(self) -> str | None:
        named = next(filter(None, map(_PORT_FACT.search, self.argv)), None)
        if not callable(self.parse):
            return f"`parse` must be a function of the output's text, not {self.parse!r}"
        if self.per not in ("node", "port"):
            return f"`per` must be 'node' or 'port', not {self.per!r}"
        if self.per == "node" and named:
            return f"{named[0]} is a port's, so the Read needs per='port'"
        if self.per == "port" and not named:
            return "a Read per port must name the port: by {netdev}, {pci}, {card}, {hca} or {port}"
        if not isinstance(self.queue, str):
            return f"`queue` must be a string, not {self.queue!r}"
        return command_mistake(self.argv, self.sudo, self.timeout_s)


def command_mistake(argv: tuple[object, ...], sudo: object, timeout_s: object) -> str | None:
    if not (argv and argv[0] and all(isinstance(word, str) and "\0" not in word for word in argv)):
        return f"the command must be a program and its arguments, each a string, not {argv!r}"
    if not isinstance(sudo, int):
        return f"`sudo` must be True or False, not {sudo!r}"
    if not (isinstance(timeout_s, int | float) and 0 < timeout_s < math.inf):
        return f"`timeout_s` must be a number above 0, not {timeout_s!r}"
    return None


def site_key(command: Command) -> str:
    return f"site:{'sudo ' if command.sudo else ''}{shlex.join(command.argv)}"


def _plain(name: str) -> str:
    """It comes from the node, and the site's command may hand it to a shell."""
    if not _PLAIN_NAME.fullmatch(name):
        raise NotChecked(f"the name {name!r} is not safe to put into a command")
    return name
