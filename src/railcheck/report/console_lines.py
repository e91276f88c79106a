"""Print to the terminal so that text stays text: no markup, no emoji codes, no control characters."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.text import Text

from railcheck.report.text import clip, one_line, printable

Item = TypeVar("Item")


class Lines:
    def __init__(self, console: Console) -> None:
        self._console = console

    def heading(self, title: str) -> None:
        self._console.print()
        self.say(title, style="bold underline")

    def say(self, words: str, *, lead: str = "", indent: int = 0, style: str = "") -> None:
        """Wraps under its own first word. The style goes to the lead, if there is one."""
        line = Text(one_line(words, 600), style="" if lead else style)
        if lead:
            line = Text.assemble((one_line(lead), style or "bold"), " ", line)
        for index, row in enumerate(line.wrap(self._console, max(20, self._console.width - indent - 2))):
            row.rstrip()
            self._console.print(Text(" " * (indent + (2 if index else 0))) + row, soft_wrap=True)

    def verbatim(self, words: str, *, lead: str = "", indent: int = 0) -> None:
        """Never broken, since a person will copy it."""
        shown = " ".join(filter(None, (lead, clip(printable(words).replace("\n", "\\n"), 2000))))
        self._console.print(Text(" " * indent + shown), soft_wrap=True)

    def some(self, items: Sequence[Item], most: int, show: Callable[[Item], None], indent: int = 2) -> None:
        for item in items[:most]:
            show(item)
        if len(items) > most:
            self.say(f"and {len(items) - most:,} more", indent=indent, style="dim")

    def section(self, title: str, items: Sequence[Item], most: int, show: Callable[[Item], None]) -> None:
        if items:
            self.heading(title)
            self.some(items, most, show)
