"""Render the HTML templates. Every value is escaped, and loses its control characters."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from railcheck.report import text


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


def _finalize(value: object) -> object:
    if value is None:
        return ""
    return text.printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("railcheck.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_finalize,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        clip=text.clip,
        counted=text.counted,
        part_identity=text.part_identity,
        part_name=text.part_name,
        places=text.places,
        quantity=text.quantity,
        thousands="{:,}".format,
        upper_first=lambda words: words if "busbw" in words else words[:1].upper() + words[1:],
        utc=text.utc,
    )
    environment.tests["identifiable"] = text.part_identity
    return environment
