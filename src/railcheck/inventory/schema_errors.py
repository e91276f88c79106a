"""Words the schema's complaints for the person who wrote the file."""

from collections.abc import Iterator
from typing import get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from railcheck.inventory.problems import KeyPath, Problems, dotted, nearest, quoted
from railcheck.inventory.schema import Document, Section

_WHOLE_NUMBER = "is not a whole number. Write digits only, without a unit."
_NUMBER = "is not a number. Write it like 92 or 2.5, without a unit."
_BOOLEAN = "is neither true nor false. Write one of the two."
_COMPLAINTS = {
    "int_parsing": _WHOLE_NUMBER,
    "int_type": _WHOLE_NUMBER,
    "float_parsing": _NUMBER,
    "float_type": _NUMBER,
    "finite_number": _NUMBER,
    "bool_parsing": _BOOLEAN,
    "bool_type": _BOOLEAN,
    "string_type": "is not text. Give one value, in quotes if it has brackets or braces.",
    "path_type": "is not a path. Give one file or folder.",
    "tuple_type": "is not a list. Start each entry with '- ', or write [a, b].",
    "dict_type": "is not a mapping. Write name: value pairs.",
    "too_short": "is empty. Give at least one entry.",
    "greater_than": "is too small. Give more than {gt:g}.",
    "greater_than_equal": "is too small. Give {ge:g} or more.",
    "less_than_equal": "is too large. Give {le:g} or less.",
    "literal_error": "is not a choice here. Write {expected}.",
}


def report(error: ValidationError, problems: Problems) -> None:
    details = error.errors(include_url=False)
    misspelt: set[KeyPath] = set()
    for detail in details:
        if detail["type"] == "extra_forbidden":
            meant = _report_unknown_key(detail, problems)
            misspelt.add((*detail["loc"][:-1], meant))
    for detail in details:
        key = detail["loc"]
        # A list also counts as too short when all its entries are bad.
        follows = (
            key in misspelt
            if detail["type"] == "missing"
            else detail["type"] == "too_short" and detail["input"]
        )
        if detail["type"] != "extra_forbidden" and not follows:
            problems.add(key, _complaint(detail))


def _complaint(detail: ErrorDetails) -> str:
    kind, key, context = detail["type"], detail["loc"], detail.get("ctx", {})
    if kind == "value_error":
        return str(context["error"])
    if kind == "missing":
        return (
            f"missing or empty. Add it under {dotted(key[:-1])}." if key[1:] else "missing or empty. Add it."
        )
    value = _described(detail["input"])
    if kind == "model_type":
        return f"{value} is not a mapping. Write key: value pairs, from {_keys(_section_at(key))}."
    text = f"{value} " + _COMPLAINTS.get(kind, "does not fit here. See docs/inventory.md.").format(**context)
    return f"{text} null turns a limit off." if "limits" in key else text


def _described(value: object) -> str:
    if isinstance(value, dict):
        return "a mapping"
    if isinstance(value, list):
        return "a list" if value else "the list"
    return "null" if value is None else quoted(str(value))


def _report_unknown_key(detail: ErrorDetails, problems: Problems) -> str:
    """Returns the key that was probably meant."""
    key = detail["loc"]
    name, section = str(key[-1]), _section_at(key[:-1])
    homes = [
        dotted(path) or "the top level" for path, other in _sections(Document) if name in other.model_fields
    ]
    meant = nearest(name, section.model_fields, cutoff=0.8 if homes else 0.6)
    meant = meant or next((field for field in section.model_fields if name in field.split("_")), None)
    if meant:
        fix = f"Did you mean {meant}?"
    elif homes:
        fix = f"It belongs under {' or '.join(homes)}: move it, or check the indentation."
    elif detail["input"] == "":
        fix = "If it continues the value before a comma, put that whole value in quotes."
    else:
        closest = nearest(name, section.model_fields, cutoff=0)
        fix = f"The nearest is {closest}; the keys here are {_keys(section)}."
    problems.add(key, f"unknown key. {fix}")
    return meant or ""


def _keys(section: type[Section]) -> str:
    return ", ".join(section.model_fields)


def _section_in(annotation: object) -> type[Section] | None:
    if arguments := get_args(annotation):
        return next(filter(None, map(_section_in, arguments)), None)
    return annotation if isinstance(annotation, type) and issubclass(annotation, Section) else None


def _section_at(key: KeyPath) -> type[Section]:
    section: type[Section] = Document
    for part in key:
        if field := section.model_fields.get(str(part)):
            section = _section_in(field.annotation) or section
    return section


def _sections(section: type[Section], key: KeyPath = ()) -> Iterator[tuple[KeyPath, type[Section]]]:
    yield key, section
    for name, field in section.model_fields.items():
        if inner := _section_in(field.annotation):
            yield from _sections(inner, (*key, name))
