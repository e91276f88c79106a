"""Join a program and its kernels into one script, which a node reads from its standard input."""

import re
from functools import cache
from importlib.resources import files

import jinja2

_OWN_IMPORT = re.compile(r"^from railcheck\..*\n", re.MULTILINE)
_SHARED = ("output", "driver", "sensors", "memory")
"""Each module comes after those that it imports."""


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
    modules = (*_SHARED, "bandwidth", "products", "burning", "main")
    return _joined("Loads one NVIDIA GPU, with only its driver.", modules, kernels())


@cache
def collective_script() -> str:
    modules, ptx = (*_SHARED, "nccl", "collectives", "ranks"), {"memory": kernels()["memory"]}
    return _joined("Runs an NCCL collective, with only the driver and NCCL.", modules, ptx)


def _joined(purpose: str, modules: tuple[str, ...], ptx: dict[str, str]) -> str:
    head = f'"""{purpose} Run `python3 THIS_FILE --help`."""'
    sources = ((files(__package__) / "program" / f"{name}.py").read_text("utf-8") for name in modules)
    texts = "".join(f'    {name}="""\n{text}\n""",\n' for name, text in ptx.items())
    return "\n\n".join(
        [head, *(_OWN_IMPORT.sub("", source) for source in sources), f"main(dict(\n{texts}))\n"]
    )
