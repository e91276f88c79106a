"""Render the HTML templates. Every value is escaped, and loses its control characters."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from railcheck.diagnose.results import Difference
from railcheck.report import text


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


def _finalize(value: object) -> object:
    if value is None:
        return ""
    return text.printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _coded(words: str) -> Markup:
    """With what stands between backticks set as code."""
    pieces = text.printable(words).split("`")
    if len(pieces) % 2 == 0:
        return escape("`".join(pieces))
    return Markup("").join(
        Markup("<code>{}</code>").format(each) if at % 2 else each for at, each in enumerate(pieces)
    )


def _marked(output: str, differences: list[Difference]) -> Markup:
    """With the lines that decided a finding marked."""
    deciding = {line for each in differences for line in (*each.faulty, *each.healthy)}
    return Markup("\n").join(
        Markup("<mark>{}</mark>").format(line) if " ".join(line.split()) in deciding else line
        for line in text.printable(output).split("\n")
    )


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
        coded=_coded,
        marked=_marked,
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
