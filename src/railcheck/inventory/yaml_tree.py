"""YAML as dicts, lists and text, with the line of every key.

Scalars stay text, since YAML's own typing turns the version 570.10 into 570.1 and the name 010 into 8.
The schema, which knows each key's type, converts them.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import yaml

from railcheck.inventory.bounds import MAX_YAML_DEPTH, MAX_YAML_VALUES
from railcheck.inventory.problems import KeyPath, Problems, quoted
from railcheck.inventory.yaml_errors import explain_syntax_error

_LOADER = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
_NULLS = {"null", "Null", "NULL", "~"}
_CURLY_QUOTES = tuple("\u2018\u201c\u201e")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")


@dataclass(frozen=True)
class Tree:
    data: object
    blank: tuple[KeyPath, ...]
    """The keys written without a value. They read as empty text, and `null` as None."""


def parse(text: str, problems: Problems) -> Tree:
    """Also fills in `problems.lines`."""
    try:
        return _Builder(yaml.parse(text, Loader=_LOADER), problems).document()
    except yaml.YAMLError as error:
        line, explanation = explain_syntax_error(error, text)
        problems.stop((), explanation, line)


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1


class _Builder:
    """Works from the parser's events, so that the bounds apply before anything large is built."""

    def __init__(self, events: Iterator[yaml.Event], problems: Problems) -> None:
        self._events = events
        self._problems = problems
        self._anchors: dict[str | None, tuple[object, int]] = {}
        self._blank: list[KeyPath] = []
        self._values = 0

    def document(self) -> Tree:
        data: object = None
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self._value(next(self._events), ())
                if data and value:
                    self._problems.stop(
                        (), "a second YAML document starts here. Remove the ---.", _line(event)
                    )
                data = data or value
        return Tree(data, tuple(self._blank))

    def _value(self, event: yaml.Event, key: KeyPath) -> object:
        if len(key) > MAX_YAML_DEPTH:
            self._problems.stop(
                key[:1], f"nested more than {MAX_YAML_DEPTH} deep. Check the brackets.", _line(event)
            )
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, key)
        assert isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent)
        if event.tag and not event.tag.startswith("tag:yaml.org"):
            self._problems.add(key, f"YAML reads {quoted(event.tag)} as a tag. Put the value in quotes.")
        before = self._values
        self._count(1, event, key)
        value: object
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event, key)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._sequence(key)
        else:
            value = self._mapping(key)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _alias(self, event: yaml.AliasEvent, key: KeyPath) -> object:
        if event.anchor not in self._anchors:
            self._problems.stop(
                key,
                f"YAML reads *{event.anchor} as an alias, and no anchor before it has that name. "
                "If it is text, put it in quotes.",
                _line(event),
            )
        value, size = self._anchors[event.anchor]
        self._count(size, event, key)
        return value

    def _count(self, values: int, event: yaml.Event, key: KeyPath) -> None:
        self._values += values
        if self._values > MAX_YAML_VALUES:
            self._problems.stop(
                key[:1],
                f"the file holds more than {MAX_YAML_VALUES:,} values, counting what aliases repeat. "
                "Use node ranges and fewer aliases.",
                _line(event),
            )

    def _scalar(self, event: yaml.ScalarEvent, key: KeyPath) -> str | None:
        plain = not event.style
        text: str = event.value.strip() if plain else event.value
        if plain and text.startswith(_CURLY_QUOTES):
            self._problems.add(key, f'{text} has curly quotes. Use straight ones (").')
        if _CONTROL.search(text):
            self._problems.add(key, f"{quoted(text)} has a control character. Remove it.")
        if not text:
            self._blank.append(key)
        return None if plain and text in _NULLS else text

    def _until(self, end: type[yaml.Event]) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self._events), end):
            yield event

    def _sequence(self, key: KeyPath) -> list[object]:
        items = []
        for index, event in enumerate(self._until(yaml.SequenceEndEvent)):
            self._problems.lines[(*key, index)] = _line(event)
            items.append(self._value(event, (*key, index)))
        return items

    def _mapping(self, key: KeyPath) -> dict[str, object]:
        given: dict[str, object] = {}
        for event in self._until(yaml.MappingEndEvent):
            name = self._key_name(event, key)
            child = (*key, name)
            if name in given:
                first = self._problems.line_of(child)
                self._problems.add(
                    child, f"already given on line {first}. Keep one of the two.", _line(event)
                )
            self._problems.lines[child] = _line(event)
            given[name] = self._value(next(self._events), child)
        return self._merged(given.pop("<<", []), key) | given

    def _key_name(self, event: yaml.Event, key: KeyPath) -> str:
        if not isinstance(event, yaml.ScalarEvent):
            self._problems.stop(key, "a list or mapping is used as a key. Put it in quotes.", _line(event))
        if "\xa0" in event.value:
            self._problems.stop(key, "this line has a no-break space. Retype its spaces.", _line(event))
        return str(event.value)

    def _merged(self, sources: object, key: KeyPath) -> dict[str, object]:
        merged: dict[str, object] = {}
        for source in sources if isinstance(sources, list) else [sources]:
            if not isinstance(source, dict):
                self._problems.stop((*key, "<<"), "only a mapping can be merged. Name the anchor of one.")
            merged = source | merged
        return merged
