"""The guard for parsers that walk a document, where a wrong shape can surface as any of several errors."""

from collections.abc import Iterator
from contextlib import contextmanager

from railcheck.tools import Unreadable


@contextmanager
def known_shape(tool: str) -> Iterator[None]:
    try:
        yield
    except Unreadable:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise Unreadable(f"{tool} output is cut short or not in a known form: {error!r}") from error
