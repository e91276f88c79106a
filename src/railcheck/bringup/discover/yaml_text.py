"""Writes the draft as YAML with comments. Whatever a node said stays one value, or one comment."""

import json
import re
import textwrap
from collections.abc import Iterator

from railcheck.bringup.discover.draft import Comment, Entries
from railcheck.bringup.text import one_line

_WIDTH = 110
_PLAIN = re.compile(r"[A-Za-z/][\w./-]*|\d+(\.\d+){3}/\d+", re.ASCII)
_TYPED = {"null", "true", "false", "yes", "no", "on", "off", "y", "n"}


def render(entries: Entries) -> str:
    return "\n".join(_lines(entries, "")) + "\n"


def _lines(entries: Entries, indent: str) -> Iterator[str]:
    for entry in entries:
        if isinstance(entry, Comment):
            yield from _comment(entry.text, indent)
            continue
        key, value = entry
        if not isinstance(value, list):
            yield f"{indent}{_flow(key)}: {_flow(value)}"
        elif value and all(isinstance(item, dict) for item in value):
            yield f"{indent}{_flow(key)}:"
            yield from (line for item in value for line in _item(item, f"{indent}  "))
        elif value:
            yield f"{indent}{_flow(key)}:"
            yield from _lines(value, f"{indent}  ")


def _item(item: dict[str, object], indent: str) -> Iterator[str]:
    if not any(isinstance(value, list) for value in item.values()):
        yield f"{indent}- {_flow(item)}"
        return
    first, *rest = _lines(list(item.items()), f"{indent}  ")
    yield from (f"{indent}- {first.lstrip()}", *rest)


def _comment(text: str, indent: str) -> list[str]:
    """An empty comment is an empty line."""
    return textwrap.wrap(
        one_line(text),
        _WIDTH,
        initial_indent=f"{indent}# ",
        subsequent_indent=f"{indent}#{'     ' if text.startswith(' ') else ' '}",
        break_long_words=False,
        break_on_hyphens=False,
    ) or [""]


def _flow(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(each)}" for key, each in value.items()) + "}"
    if isinstance(value, tuple):
        return f"[{', '.join(map(_flow, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return f"{value:g}"
    text = one_line(str(value))
    is_plain = _PLAIN.fullmatch(text) and text.lower() not in _TYPED
    return text if is_plain else json.dumps(text, ensure_ascii=False)
