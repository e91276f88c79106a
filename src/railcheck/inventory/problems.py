"""Gathers what is wrong with a file, so that one attempt shows all of it."""

from collections.abc import Collection
from copy import copy
from difflib import get_close_matches
from pathlib import Path
from typing import NoReturn

from railcheck.inventory.bounds import MAX_PROBLEMS

KeyPath = tuple[str | int, ...]

_MAX_QUOTED = 60


class InventoryError(Exception):
    """A bad inventory or cabling plan. The message gives file, line, key and the fix."""


class Problems:
    def __init__(self, file: Path) -> None:
        self.file = file
        self._place = str(file)
        self.lines: dict[KeyPath, int] = {}
        """Where each key and list entry was written."""
        self._found: dict[str, int] = {}

    @property
    def count(self) -> int:
        return len(self._found)

    def on_sheet(self, title: str) -> "Problems":
        """It adds to the same list."""
        part = copy(self)
        part._place = f"{self.file}[{quoted(title)}]" if title else self._place
        return part

    def line_of(self, key: KeyPath) -> int:
        """A key that is not in the file takes the line of the section around it."""
        return next((self.lines[key[:n]] for n in range(len(key), 0, -1) if key[:n] in self.lines), 1)

    def add(self, key: KeyPath, text: str, line: int | None = None) -> None:
        line = line or self.line_of(key)
        message = f"{self._place}:{line}: {dotted(key)}: {text}" if key else f"{self._place}:{line}: {text}"
        if len(self._found) == MAX_PROBLEMS and message not in self._found:
            raise InventoryError(f"{self.error()}\n{self.file}: stopped after {MAX_PROBLEMS} problems.")
        self._found[message] = line

    def stop(self, key: KeyPath, text: str, line: int | None = None) -> NoReturn:
        """For a problem after which the rest cannot be read."""
        self.add(key, text, line)
        raise self.error() from None

    def raise_if_any(self) -> None:
        if self._found:
            raise self.error()

    def error(self) -> InventoryError:
        return InventoryError("\n".join(sorted(self._found, key=self._found.__getitem__)))


def dotted(key: KeyPath) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{_short(part)}" for part in key)[1:]


def quoted(text: str) -> str:
    """The user's text, short, and with invisible characters shown."""
    return repr(_short(text))


def nearest(word: str, choices: Collection[str], cutoff: float = 0.6) -> str | None:
    by_lower = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(_short(word).lower(), by_lower, n=1, cutoff=cutoff)
    return by_lower[matches[0]] if matches else None


def _short(text: str) -> str:
    return text if len(text) <= _MAX_QUOTED else text[:_MAX_QUOTED] + "..."
