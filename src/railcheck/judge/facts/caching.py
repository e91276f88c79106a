"""Facts are worked out once, but cite their evidence to every check that reads them."""

from collections.abc import Callable, Iterable
from copy import copy
from typing import Any, Generic, TypeVar

from railcheck.judge.checking import NotApplicable, NotChecked, cite_file, cite_output, new_trail

T = TypeVar("T")
Part = TypeVar("Part")


class Remembered(Generic[T]):
    """A value, or why there is none, with the evidence behind it."""

    __slots__ = ("_files", "_outputs", "_refusal", "_value")

    def __init__(self, compute: Callable[[], T]) -> None:
        self._refusal: Exception | None = None
        with new_trail() as trail:
            try:
                self._value = compute()
            except (NotChecked, NotApplicable) as refusal:
                self._refusal = copy(refusal)  # A copy has no traceback to keep alive or to lengthen.
        self._outputs = tuple({id(cited[1]): cited for cited in trail.outputs}.values())
        self._files = tuple(dict.fromkeys(trail.files))

    def recall(self) -> T:
        for node, output in self._outputs:
            cite_output(node, output)
        for node, path, content in self._files:
            cite_file(node, path, content)
        if self._refusal:
            raise copy(self._refusal)
        return self._value


class fact(Generic[T]):
    """Decorates a method like `cached_property`."""

    def __init__(self, method: Callable[[Any], T]) -> None:
        self._method = method
        self._slot = f"fact:{method.__name__}"
        self.__doc__ = method.__doc__

    def __get__(self, view: object, owner: type | None = None) -> T:
        if view is None:
            return self  # type: ignore[return-value]  # Read on the class, as help() does.
        remembered: Remembered[T] | None = view.__dict__.get(self._slot)
        if remembered is None:
            remembered = view.__dict__[self._slot] = Remembered(lambda: self._method(view))
        return remembered.recall()


def if_known(read: Callable[[], T]) -> T | None:
    """None in place of a refusal. Nothing is cited."""
    with new_trail():
        try:
            return read()
        except (NotChecked, NotApplicable):
            return None


def faults_among(parts: Iterable[Part], fault_of: Callable[[Part], T | None]) -> dict[Part, T]:
    """A part that cannot be read hides no other's fault. Never empty unless every part could be read."""
    faults, refusals = {}, []
    for part in parts:
        try:
            if fault := fault_of(part):
                faults[part] = fault
        except NotChecked as refusal:
            refusals.append(refusal)
    if refusals and not faults:
        raise refusals[0]
    return faults
