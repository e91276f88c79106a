"""Node range expressions, such as `gpu[01-16]!gpu03`."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from ClusterShell.RangeSet import RangeSet

from railcheck.inventory.bounds import MAX_NAME_LENGTH, MAX_NODES
from railcheck.inventory.problems import quoted

_NUMBER = "([0-9]{1,18})"
_SPAN = re.compile(rf"{_NUMBER}(?:\s*-\s*{_NUMBER}(?:/{_NUMBER})?)?")
_BRACKETS = re.compile(r"\[([^\[\]]*)\]")
_TERM = re.compile(r"([,!])((?:[^,!\[]|\[[^\]]*\])*)")
_EXAMPLE = "Write it like gpu[01-16], gpu[01-04,09] or gpu[01-16]!gpu03."


@dataclass(frozen=True)
class _Span:
    numbers: range
    width: int


def expand(expression: str) -> list[str]:
    """The names in the order written, each once. Raises ValueError with a message for the user.

    ClusterShell's NodeSet would sort them, which pairs names with the wrong addresses,
    and would build a range of any size before it can be counted.
    """
    names: dict[str, None] = {}
    mentioned = 0
    for operator, texts, brackets in _terms(expression):
        mentioned += math.prod(sum(len(span.numbers) for span in spans) for spans in brackets)
        if mentioned > MAX_NODES:
            raise ValueError(
                f"{quoted(expression)} names more than {MAX_NODES:,} nodes, the most that railcheck takes. "
                "Check the range's ends."
            )
        for name in _names(texts, brackets):
            if operator == ",":
                names[name] = None
            elif name in names:
                del names[name]
            else:
                raise ValueError(
                    f"{quoted(expression)} excludes {name}, which it does not include. "
                    "Check the name and its leading zeros."
                )
    if not names:
        raise ValueError(f"{quoted(expression)} leaves no node. {_EXAMPLE}")
    return list(names)


@cache
def node_set(expression: str) -> frozenset[str]:
    return frozenset(expand(expression))


def fold(names: Iterable[str]) -> str:
    """The short form of a set of names, sorted. The names themselves are never parsed as ranges."""
    by_text: dict[tuple[str, ...], list[list[str]]] = defaultdict(list)
    for name in set(names):
        pieces = re.split(_NUMBER, name)
        by_text[tuple(pieces[::2])].append(pieces)
    return ",".join(term for text in sorted(by_text) for term in _fold_alike(by_text[text]))


def _terms(expression: str) -> Iterator[tuple[str, list[str], list[list[_Span]]]]:
    """Each term's operator, the texts around its brackets, and the spans in each bracket."""
    if re.search(r"[\[\]]", _BRACKETS.sub("", expression)):
        raise ValueError(f"{quoted(expression)} has an unmatched bracket. {_EXAMPLE}")
    for match in _TERM.finditer("," + expression):
        operator, term = match[1], match[2].strip()
        if not term:
            raise ValueError(f"{quoted(expression)} has an empty name. {_EXAMPLE}")
        pieces = _BRACKETS.split(term)
        texts = pieces[::2]
        if sum(map(len, texts)) + len(texts) - 1 > MAX_NAME_LENGTH:
            raise ValueError(f"{quoted(term)} is longer than {MAX_NAME_LENGTH} characters. Shorten it.")
        yield operator, texts, [[_span(text, term) for text in inner.split(",")] for inner in pieces[1::2]]


def _span(text: str, term: str) -> _Span:
    match = _SPAN.fullmatch(text.strip())
    if not match or int(match[3] or 1) == 0:
        raise ValueError(f"{quoted(text)} in {quoted(term)} is not a range of numbers. {_EXAMPLE}")
    first, last = match[1], match[2] or match[1]
    if int(first) > int(last):
        raise ValueError(f"{quoted(term)} counts down. Put the lower number first.")
    if str(int(last)).zfill(len(first)) != last:
        raise ValueError(f"{quoted(term)} pads its ends differently. Give both the same number of digits.")
    return _Span(range(int(first), int(last) + 1, int(match[3] or 1)), len(first))


def _names(texts: list[str], brackets: list[list[_Span]]) -> Iterator[str]:
    choices = [[str(n).zfill(span.width) for span in spans for n in span.numbers] for spans in brackets]
    for numbers in itertools.product(*choices):
        yield "".join(text + number for text, number in zip(texts, (*numbers, ""), strict=True))


def _fold_alike(names: list[list[str]]) -> Iterator[str]:
    """Folds on the one number that varies most. Folding on several at once takes quadratic time."""
    if len(names) == 1:
        yield "".join(names[0])
        return
    at = max(range(1, len(names[0]), 2), key=lambda i: (len({name[i] for name in names}), i))
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name in sorted(names, key=lambda pieces: [(len(n), n) for n in pieces[1::2]]):
        groups["".join(name[:at]), "".join(name[at + 1 :])].append(name[at])
    for (before, after), numbers in groups.items():
        middle = numbers[0] if len(numbers) == 1 else f"[{RangeSet(','.join(numbers))}]"
        yield before + middle + after
