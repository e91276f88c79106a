"""Reads a command line as getopt_long does, and rejects a bad one in its words."""

from collections.abc import Sequence
from typing import NoReturn

from railcheck.simulator.commands.call import Exit, Result


class Options:
    def __init__(self, spec: str, *, exit_code: int = 1, usage: str = "") -> None:
        """`spec` is like `-a -d|--device=`: `|` joins spellings, and `=` marks one that takes a value."""
        self._exit_code, self._usage = exit_code, usage
        self._known: dict[str, tuple[str, bool]] = {}
        for entry in spec.split():
            spellings = entry.rstrip("=").split("|")
            self._known.update(dict.fromkeys(spellings, (spellings[0], entry.endswith("="))))

    def parse(self, argv: Sequence[str]) -> tuple[dict[str, str], list[str]]:
        """The options in order, under their first spelling, and the other words."""
        pairs, words = self.split(argv)
        return dict(pairs), words

    def split(
        self, argv: Sequence[str], *, stop_at_word: bool = False
    ) -> tuple[list[tuple[str, str]], list[str]]:
        """As `parse`, keeping repeats. With `stop_at_word`, the first other word ends the options."""
        pairs: list[tuple[str, str]] = []
        words: list[str] = []
        rest = list(argv[:0:-1])
        while rest:
            word = rest.pop()
            if word == "--":
                break
            if word[:1] != "-" or word == "-":
                words.append(word)
                if stop_at_word:
                    break
                continue
            (name, takes_value), value = self._known.get(word, ("", False)), None
            if not name:
                name, takes_value, value = self._joined(argv[0], word, rest)
            if takes_value and value is None:
                value = rest.pop() if rest else self._reject(argv[0], f"option '{word}' requires an argument")
            pairs.append((name, value or ""))
        return pairs, words + rest[::-1]

    def _joined(self, program: str, word: str, rest: list[str]) -> tuple[str, bool, str | None]:
        """`--name=value`, `-nVALUE`, or several letters after one dash."""
        spelling, _, value = word.partition("=")
        if spelling in self._known and self._known[spelling][1]:
            return *self._known[spelling], value
        if word.startswith("--"):
            self._reject(program, f"unrecognized option '{word}'")
        if word[:2] not in self._known:
            self._reject(program, f"invalid option -- '{word[1]}'")
        name, takes_value = self._known[word[:2]]
        if not takes_value:
            rest.append("-" + word[2:])
        return name, takes_value, word[2:] if takes_value else None

    def _reject(self, program: str, message: str) -> NoReturn:
        raise Exit(Result(self._usage, f"{program}: {message}\n", self._exit_code))
