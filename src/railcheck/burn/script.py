"""Join the program and its kernels into one script, which a node reads from its standard input."""

import re
from functools import cache
from importlib.resources import files

import jinja2

_MODULES = ("output", "driver", "sensors", "memory", "bandwidth", "products", "burning", "main")
"""Each after those that it imports."""
_OWN_IMPORT = re.compile(r"^from railcheck\..*\n", re.MULTILINE)
_HEAD = '"""Loads one NVIDIA GPU, with only its driver. Run `python3 THIS_FILE --help`."""'


def kernels() -> dict[str, str]:
    """PTX, by name. A register cannot be indexed at run time, so loops over registers are written out."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "kernels"),
        line_statement_prefix="#",
        variable_start_string="${",
        variable_end_string="}",
        undefined=jinja2.StrictUndefined,
    )
    return {
        name.removesuffix(".ptx"): templates.get_template(name).render()
        for name in templates.list_templates()
    }


@cache
def script() -> str:
    sources = ((files(__package__) / "program" / f"{name}.py").read_text("utf-8") for name in _MODULES)
    ptx = "".join(f'    {name}="""\n{text}\n""",\n' for name, text in kernels().items())
    return "\n\n".join(
        [_HEAD, *(_OWN_IMPORT.sub("", source) for source in sources), f"main(dict(\n{ptx}))\n"]
    )
