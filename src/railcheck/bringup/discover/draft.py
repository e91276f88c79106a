"""The inventory while it is being worked out."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Comment:
    text: str


Entries = list[tuple[str, object] | Comment]
"""A YAML mapping in block style, with comments between its keys."""


@dataclass
class Remarks:
    checks: list[str] = field(default_factory=list)
    """Guesses and gaps, for the reader to settle."""
    differences: list[tuple[str, str]] = field(default_factory=list)
    """A node, and how it differs from most."""

    def compare(self, node: str, what: str, found: object, usual: object) -> None:
        if found != usual:
            self.differences.append((node, f"{what} is {_words(found)}, not {_words(usual)}"))


def _words(value: object) -> str:
    return "unknown" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
