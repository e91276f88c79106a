"""Ways to make one fault fail one check, and to name the part."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TypeVar

from railcheck.judge.checking import Failure, NotApplicable, NotChecked, new_trail
from railcheck.judge.facts import Gpu

T = TypeVar("T")


@contextmanager
def failing_on(*causes: str) -> Iterator[None]:
    """A fault that keeps other checks from being made fails the one check that owns it."""
    __tracebackhide__ = True
    try:
        yield
    except NotChecked as refusal:
        if refusal.cause not in causes:
            raise
        raise Failure(str(refusal), cause=refusal.cause, at=refusal.at) from None


def failure_of(check: Callable[[T], object], subject: T) -> Failure | None:
    with new_trail(), suppress(NotChecked, NotApplicable):
        try:
            check(subject)
        except Failure as failure:
            return failure
    return None


@contextmanager
def unless_explained_by(check: Callable[[T], object], subject: T) -> Iterator[None]:
    """A failure that follows from another check's is left to that check, and this one is not made."""
    __tracebackhide__ = True
    try:
        yield
    except Failure:
        if root := failure_of(check, subject):
            raise NotChecked(str(root), cause=root.cause, at=root.at) from None
        raise


def expect_no_gpu(complaints: Mapping[Gpu, str], *, cause: str, suspected: bool = False) -> None:
    """Fail with every GPU's complaint. Several GPUs at once point at the node."""
    __tracebackhide__ = True
    if not complaints:
        return
    indices: dict[str, list[str]] = {}
    for gpu, complaint in complaints.items():
        indices.setdefault(complaint, []).append(str(gpu.index))
    message = "; ".join(f"GPU {', '.join(which)}: {complaint}" for complaint, which in indices.items())
    at = next(iter(complaints)).subject if len(complaints) == 1 else None
    raise Failure(message, cause=cause, at=at, suspected=suspected)
