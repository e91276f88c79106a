"""Names the usual causes of a YAML syntax error, which the parser's own message does not."""

import re

import yaml
from yaml.reader import Reader

_UNQUOTED_RANGE = (
    r"[:,\[] *[\w.-]+\[\d",
    'YAML cannot read a range inside {...} or [...]. Put it in quotes, like "gpu[01-04]".',
)
# The parser may only notice these on the next line.
_BAD_KEYS = (
    ("\xa0", "this line has a no-break space. Retype its spaces."),
    (r"^[ -]*\w+:[^\s:]+\s*$", "the colon has no space after it. Write key: value."),
    (r"^[ -]*\w+ *=", "YAML does not use =. Write key: value."),
)
_CAUSES = (
    (r"^ *(- *)?\t", "this line is indented with a tab. YAML needs spaces."),
    ("^```", "this line is a Markdown fence. Remove it."),
    (
        r"[:,\[] *[^\s\"']*\{(name|address)\}",
        'YAML reads the braces as a mapping. Use quotes: "{name}-mgmt".',
    ),
    (r"[:,\[] *\*", 'YAML reads a leading * as an alias. Put the value in quotes, like "*_lldp".'),
    (r"^[ -]*\w+: +[^\s\"'{\[].*: ", "the value holds a colon and a space. Put it in quotes."),
    *_BAD_KEYS,
)
_MAX_EXAMINED = 1000


def explain_syntax_error(error: yaml.YAMLError, text: str) -> tuple[int, str]:
    """The line, and what is wrong with it."""
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        control = Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, control.start() if control else 0) + 1
        return line, "this line has a control character. Remove it, and save the file as UTF-8 text."
    lines = text.splitlines()
    noticed = min(error.problem_mark.line, len(lines) - 1)
    causes = (_UNQUOTED_RANGE, *_CAUSES) if "flow" in (error.context or "") else _CAUSES
    for index, candidates in ((noticed, causes), (max(noticed - 1, 0), _BAD_KEYS)):
        content = lines[index].partition(" #")[0][:_MAX_EXAMINED]
        for pattern, cause in candidates:
            if re.search(pattern, content):
                return index + 1, cause
    begun = error.context_mark.line if error.context_mark else noticed
    where = f" in what starts on line {begun + 1}" if begun < noticed else ""
    return noticed + 1, f"not valid YAML: {error.problem}{where}. Check the indentation, brackets and quotes."
