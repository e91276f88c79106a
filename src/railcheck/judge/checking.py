"""The assertions that checks are written with, and the trail that they leave for the reports."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from railcheck.judge.records import Request
from railcheck.judge.subject import Subject
from railcheck.remote.protocol import Output

Value = float | str | None

NOT_MADE = "not-made"
"""Of a check that lacks its tool, and that the inventory does not ask for. It shows beside the verdict."""


class NotChecked(Exception):
    """The check could not be made. It is never a pass: the run becomes incomplete."""

    def __init__(self, reason: str, *, cause: str = "unexplained", at: Subject | None = None) -> None:
        super().__init__(reason)
        self.cause = cause
        self.at = at


class NotApplicable(Exception):
    """The check has no meaning for this subject."""


def is_skip(error: BaseException | None) -> bool:
    """Whether it ends a check without keeping the run from being accepted."""
    return isinstance(error, NotApplicable) or (isinstance(error, NotChecked) and error.cause == NOT_MADE)


class Failure(AssertionError):
    """A failed check that names its cause. `at` narrows the blame, such as to one GPU of the node."""

    def __init__(
        self, message: str, *, cause: str = "unexplained", at: Subject | None = None, suspected: bool = False
    ) -> None:
        super().__init__(message)
        self.cause = cause
        self.at = at
        self.suspected = suspected


@dataclass(frozen=True, slots=True)
class Reading:
    what: str
    measured: Value
    limit: Value
    unit: str = ""
    source: str = ""


@dataclass(slots=True)
class Trail:
    """What the running check compared, and which raw evidence it looked at."""

    reading: Reading | None = None
    notes: list[str] = field(default_factory=list)
    outputs: list[tuple[str, Output]] = field(default_factory=list)
    files: list[tuple[str, str, str]] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    """The measurements that failed or were not made."""
    runs: set[int | None] = field(default_factory=set)
    """Whose load the outcome rests on, as in `Attempt.run`."""


_trails: list[Trail] = []


@contextmanager
def new_trail() -> Iterator[Trail]:
    _trails.append(Trail())
    try:
        yield _trails[-1]
    finally:
        _trails.pop()


def cite_output(node: str, output: Output) -> None:
    if _trails:
        _trails[-1].outputs.append((node, output))


def cite_file(node: str, path: str, content: str) -> None:
    if _trails:
        _trails[-1].files.append((node, path, content))


def cite_request(request: Request) -> None:
    if _trails:
        _trails[-1].requests.append(request)


def cite_runs(runs: Iterable[int | None]) -> None:
    if _trails:
        _trails[-1].runs.update(runs)


def note(text: str) -> None:
    """Flag something that does not fail the check but belongs on the report."""
    if _trails:
        _trails[-1].notes.append(text)


def record(reading: Reading) -> None:
    if _trails:
        _trails[-1].reading = reading


def record_value(what: str, measured: Value, limit: Value, *, unit: str = "", source: str = "") -> None:
    """Show a value in the reports, for a comparison that `expect_equal` and its like cannot make."""
    record(Reading(what, measured, limit, unit, source))


def quantity(value: object, unit: str = "") -> str:
    number = f"{value:.5g}" if isinstance(value, float) else str(value)
    return f"{number} {unit}".rstrip()


def _compare(
    reading: Reading, holds: Callable[[], bool], complaint: str, cause: str, at: Subject | None
) -> None:
    __tracebackhide__ = True
    if reading.measured is None:
        raise NotChecked(f"{reading.what} could not be read", at=at)
    record(reading)
    if not holds():
        measured, limit = quantity(reading.measured, reading.unit), quantity(reading.limit, reading.unit)
        source = f" ({reading.source})" if reading.source else ""
        raise Failure(f"{reading.what} is {measured}, {complaint} {limit}{source}", cause=cause, at=at)


def _plain(value: object) -> Value:
    if value is None or (isinstance(value, int | float) and not isinstance(value, bool)):
        return value
    return str(value)


def expect_equal(
    what: str,
    measured: object,
    expected: object,
    *,
    cause: str = "unexplained",
    unit: str = "",
    source: str = "",
    at: Subject | None = None,
) -> None:
    """Fail unless the two are equal. A `measured` of None is missing data, so the check is not made."""
    __tracebackhide__ = True
    reading = Reading(what, _plain(measured), _plain(expected), unit, source)
    _compare(reading, lambda: measured == expected, "expected", cause, at)


def expect_at_least(
    what: str,
    measured: float | None,
    limit: float,
    *,
    cause: str = "unexplained",
    unit: str = "",
    source: str = "",
    at: Subject | None = None,
) -> None:
    __tracebackhide__ = True
    reading = Reading(what, measured, limit, unit, source)
    _compare(reading, lambda: measured is not None and measured >= limit, "below the limit of", cause, at)


def expect_at_most(
    what: str,
    measured: float | None,
    limit: float,
    *,
    cause: str = "unexplained",
    unit: str = "",
    source: str = "",
    at: Subject | None = None,
) -> None:
    __tracebackhide__ = True
    reading = Reading(what, measured, limit, unit, source)
    _compare(reading, lambda: measured is not None and measured <= limit, "above the limit of", cause, at)


def expect_that(
    holds: bool, complaint: str, *, cause: str = "unexplained", at: Subject | None = None
) -> None:
    __tracebackhide__ = True
    if not holds:
        raise Failure(complaint, cause=cause, at=at)


def expect_each(parts: Iterable[Callable[[], object]]) -> None:
    """The first failure wins, then the first part that was not checked. Not applicable only if all are."""
    __tracebackhide__ = True
    unchecked: list[NotChecked] = []
    inapplicable: list[NotApplicable] = []
    has_passed = False
    for part in parts:
        try:
            part()
            has_passed = True
        except NotChecked as refusal:
            unchecked.append(refusal)
        except NotApplicable as refusal:
            inapplicable.append(refusal)
    if unchecked:
        raise unchecked[0]
    if inapplicable and not has_passed:
        raise inapplicable[0]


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


def fault_found_by(check: Callable[..., object], *arguments: object) -> Failure | None:
    """The failure that it raises, or that it returns. What it reads is cited, and it may be not checked."""
    try:
        found = check(*arguments)
    except Failure as failure:
        return failure
    return found if isinstance(found, Failure) else None


def failure_of(check: Callable[..., object], *arguments: object) -> Failure | None:
    """How another check fails, if it does. It leaves no trace in the running one."""
    with new_trail(), suppress(NotChecked, NotApplicable):
        return fault_found_by(check, *arguments)
    return None


@contextmanager
def unless_explained_by(check: Callable[..., object], *arguments: object) -> Iterator[None]:
    """A failure that follows from another check's is left to that check, and this one is not made."""
    __tracebackhide__ = True
    try:
        yield
    except Failure:
        if root := failure_of(check, *arguments):
            raise NotChecked(str(root), cause=root.cause, at=root.at) from None
        raise
