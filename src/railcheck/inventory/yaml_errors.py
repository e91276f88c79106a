"""Names the usual causes of a YAML syntax error, which the parser's own message does not."""

import re

import yaml
from yaml.reader import Reader

_CAUSES = (
    (r"^ *(- *)?\t", "this line is indented with a tab. YAML needs spaces."),
    ("\xa0", "this line has a no-break space. Retype its spaces."),
    (
        r"^[^\"']*[\w.-]\[\d|[:,\[] *[\w.-]+\[\d",
        'YAML cannot read a range inside {...} or [...]. Put it in quotes, like "gpu[01-04]".',
    ),
    (
        r"[:,\[] *[^\s\"']*\{(name|address)\}",
        'YAML reads the braces as a mapping. Use quotes, like "{name}-mgmt".',
    ),
    (r"[:,\[] *\*", 'YAML reads a leading * as an alias. Put the value in quotes, like "*_lldp".'),
    (r"^[ -]*\w+:[^\s:]+\s*$", "the colon has no space after it. Write key: value."),
    (r"^[ -]*\w+ *=", "YAML does not use =. Write key: value."),
    (r"^[ -]*\w+: +[^\s\"'{\[].*: ", "the value holds a colon and a space. Put it in quotes."),
)
_RANGE_CAUSE = _CAUSES[2][1]


def explain_syntax_error(error: yaml.YAMLError, text: str) -> tuple[int, str]:
    """The line, and what is wrong with it."""
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        control = Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, control.start() if control else 0) + 1
        return line, "this line has a control character. Remove it, and save the file as UTF-8 text."
    lines = text.splitlines()
    noticed = min(error.problem_mark.line, len(lines) - 1)
    begun = min(error.context_mark.line, noticed) if error.context_mark else noticed
    in_brackets = "flow" in (error.context or "")
    # A key without its colon's space is only noticed on the next line.
    for index in (noticed, max(noticed - 1, 0)):
        content = lines[index].partition(" #")[0][:1000]
        for pattern, cause in _CAUSES:
            applies = (in_brackets or cause != _RANGE_CAUSE) and not content.lstrip().startswith("#")
            if applies and re.search(pattern, content):
                return index + 1, cause
    where = f" in what starts on line {begun + 1}" if begun != noticed else ""
    return noticed + 1, f"not valid YAML: {error.problem}{where}. Check the indentation, brackets and quotes."
