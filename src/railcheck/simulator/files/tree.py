"""A file tree whose folders are made only when a pattern enters them."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias


@dataclass(frozen=True, slots=True)
class Symlink:
    target: str
    """A real path."""


Entry: TypeAlias = "str | Symlink | Folder | Callable[[], str | Folder] | None"
"""None is a file that exists and cannot be read."""
Folder: TypeAlias = dict[str, Entry]
_Found: TypeAlias = tuple[str, str, "str | Folder | None"]


class Tree:
    def __init__(self, root: Folder) -> None:
        self._by_real_path: dict[str, str | Folder | None] = {"": root}
        self._by_pattern: dict[str, list[_Found]] = {"": [("", "", root)]}
        """Most patterns of a batch differ from another only in their last part."""

    def read(self, pattern: str) -> dict[str, str]:
        return {path: entry for path, _, entry in self._glob(pattern) if isinstance(entry, str)}

    def resolve(self, pattern: str) -> dict[str, str]:
        return {path: real for path, real, _ in self._glob(pattern)}

    def _glob(self, pattern: str) -> list[_Found]:
        if pattern not in self._by_pattern:
            above, _, segment = pattern.rpartition("/")
            parents = self._glob(above)
            self._by_pattern[pattern] = list(self._descend(parents, segment)) if segment else parents
        return self._by_pattern[pattern]

    def _descend(self, parents: list[_Found], segment: str) -> Iterator[_Found]:
        matches = _matcher(segment)
        for path, real, folder in parents:
            if not isinstance(folder, dict):
                continue
            if matches:
                for name in filter(matches, folder):
                    yield f"{path}/{name}", *self._enter(real, folder, name)
            elif segment in folder:
                yield f"{path}/{segment}", *self._enter(real, folder, segment)
            elif segment == "..":
                above = real.rpartition("/")[0]
                yield f"{path}/..", above, self._at(above)

    def _enter(self, real: str, folder: Folder, name: str) -> tuple[str, str | Folder | None]:
        entry = folder[name]
        if isinstance(entry, Symlink):
            return entry.target, self._at(entry.target)
        if callable(entry):
            folder[name] = entry = entry()
        return f"{real}/{name}", entry

    def _at(self, real: str) -> str | Folder | None:
        if real not in self._by_real_path:
            above, _, name = real.rpartition("/")
            folder = self._at(above)
            if not isinstance(folder, dict) or name not in folder:
                return None
            self._by_real_path[real] = self._enter(above, folder, name)[1]
        return self._by_real_path[real]


@lru_cache(maxsize=1024)
def _matcher(segment: str) -> Callable[[str], object] | None:
    return re.compile(fnmatch.translate(segment)).match if re.search(r"[*?\[]", segment) else None


def nest(entries: dict[str, Entry]) -> Folder:
    """A folder from entries whose names may hold slashes."""
    root: Folder = {}
    for path, entry in entries.items():
        *above, name = path.strip("/").split("/")
        folder = root
        for part in above:
            inner = folder.setdefault(part, {})
            assert isinstance(inner, dict)
            folder = inner
        folder[name] = entry
    return root
