"""The guard for parsers that walk a document, where a wrong shape can surface as any of several errors."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from railcheck.tools import Unreadable

R = TypeVar("R")
T = TypeVar("T")


@contextmanager
def known_shape(tool: str) -> Iterator[None]:
    try:
        yield
    except Unreadable:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise Unreadable(f"{tool} output is cut short or not in a known form: {error!r}") from error


def readable(records: Iterable[R], read: Callable[[R], T]) -> Iterator[T]:
    """Those of a listing's records that are in a known form. An odd one costs only itself."""
    for record in records:
        with suppress(Unreadable), known_shape("a record's"):
            yield read(record)
