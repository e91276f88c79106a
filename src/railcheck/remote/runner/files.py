"""Reading files that may block: a sick driver can hold a sysfs read for ever, and so can a dead mount."""

import glob
import os
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any

from railcheck.remote.runner import CHUNK_BYTES, POLL_S, decode, encode, settings, spawn

MAX_READERS = 512


def read_text(path: bytes) -> str:
    data = bytearray()
    with open(path, "rb", buffering=0, opener=lambda name, flags: os.open(name, flags | os.O_NOCTTY)) as file:
        for chunk in iter(lambda: file.read(CHUNK_BYTES), b""):
            data += chunk
            if len(data) > settings["max_output_bytes"]:
                raise OSError("file too large")
    return decode(data[:-1] if data.endswith(b"\n") else data)


def real_path(path: bytes) -> str:
    return decode(os.path.realpath(path))


def map_matches(function: "Callable[[bytes], str]", patterns: "list[str]") -> "dict[str, str]":
    matches = try_each(glob.glob, map(encode, patterns))
    results = try_each(function, (path for paths in matches.values() for path in paths))
    return {decode(path): results[path] for path in sorted(results)}


def try_each(function: "Callable[[bytes], Any]", paths: "Iterable[bytes]") -> "dict[bytes, Any]":
    """Leaves out the paths that fail or block. Readers are added while all that there are seem stuck."""
    waiting = sorted(set(paths), reverse=True)
    total = len(waiting)
    results: "dict[bytes, Any]" = {}
    done = threading.Event()

    def read() -> None:
        while len(results) < total:
            try:
                path = waiting.pop()
            except IndexError:
                return
            try:
                results[path] = function(path)
            except (OSError, ValueError):
                results[path] = None
        done.set()

    readers = [spawn(read)]
    count, progressed = 0, time.monotonic()
    while not done.wait(POLL_S):
        if len(results) > count:
            count, progressed = len(results), time.monotonic()
        elif waiting and len(readers) < MAX_READERS:
            readers += [spawn(read) for _ in readers]
        elif time.monotonic() - progressed > settings["read_timeout_s"]:
            break
    return {path: result for path, result in results.copy().items() if result is not None}
