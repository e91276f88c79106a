"""A check of several parts, of which one that cannot be read must not hide another that is faulty."""

from collections.abc import Callable, Iterable

from railcheck.judge.checking import NotApplicable, NotChecked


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
