"""Reading files that may block: a sick driver can hold a sysfs read for ever, and so can a dead mount."""

import os
import time

from railcheck.remote.runner.basics import CHUNK_BYTES, POLL_S, TYPE_CHECKING, Latch, decode, settings, spawn

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

MAX_READERS = 512
WILDCARDS = frozenset(b"*?[")


def read_file(path: bytes) -> bytes:
    descriptor = os.open(path, os.O_RDONLY | os.O_NOCTTY)
    try:
        data = bytearray()
        while len(data) <= settings["max_output_bytes"]:
            chunk = os.read(descriptor, CHUNK_BYTES)
            if not chunk:
                return bytes(data)
            data += chunk
        raise OSError("file too large")
    finally:
        os.close(descriptor)


def read_text(path: bytes) -> str:
    text = decode(read_file(path))
    return text[:-1] if text.endswith("\n") else text


def real_path(path: bytes) -> str:
    os.lstat(path)
    return decode(os.path.realpath(path))


def entries(folder: bytes) -> "list[bytes]":
    try:
        return [name for name in os.listdir(folder + b"/") if not name.startswith(b".")]
    except OSError:
        return []


def expand(pattern: bytes) -> "list[bytes]":
    """As `glob`, but without checking that the paths exist."""
    first, *parts = pattern.split(b"/")
    paths = [first]
    for part in parts:
        if WILDCARDS.isdisjoint(part):
            paths = [path + b"/" + part for path in paths]
        else:
            paths = [path + b"/" + name for path in paths for name in matching(entries(path), part)]
    return paths


def matching(names: "list[bytes]", pattern: bytes) -> "list[bytes]":
    if pattern == b"*":
        return names
    import fnmatch

    return fnmatch.filter(names, pattern)


def try_each(function: "Callable[[Any], Any]", items: "Iterable[Any]", patience_s: float) -> "dict[Any, Any]":
    """The result for each item, or None where that fails. Those that block are left out."""
    waiting = sorted(set(items), reverse=True)
    total, readers = len(waiting), 1
    results: "dict[Any, Any]" = {}
    done = Latch()

    def work() -> None:
        while True:
            try:
                item = waiting.pop()
            except IndexError:
                return
            try:
                results[item] = function(item)
            except (OSError, ValueError):
                results[item] = None
            if len(results) == total:
                done.set()

    if not total:
        return {}
    spawn(work)
    count, progressed = 0, time.monotonic()
    while not done.wait(POLL_S):
        if len(results) > count:
            count, progressed = len(results), time.monotonic()
        elif waiting and readers < MAX_READERS:
            for _ in range(readers):
                spawn(work)
            readers *= 2
        elif time.monotonic() - progressed > patience_s:
            break
    return results.copy()


def map_matches(function: "Callable[[bytes], str]", patterns: "list[str]") -> "dict[str, str]":
    paths = {pattern.encode() for pattern in patterns}
    wild = {path for path in paths if not WILDCARDS.isdisjoint(path)}
    paths = paths.difference(wild).union(*try_each(expand, wild, settings["read_timeout_s"]).values())
    results = try_each(function, paths, settings["read_timeout_s"])
    return {decode(path): results[path] for path in sorted(results) if results[path] is not None}
