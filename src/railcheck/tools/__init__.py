"""One module per outside tool: it builds the tool's argv and parses its output, with no I/O."""

Argv = tuple[str, ...]


class Unreadable(ValueError):
    """A tool's output is empty, cut short or not in a known form. Parsers raise nothing else."""
