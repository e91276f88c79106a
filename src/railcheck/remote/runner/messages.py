"""The runner's side of `wire`: marshalled frames come in, and lines of JSON go out."""

import marshal
import os
from _json import encode_basestring_ascii
from _thread import allocate_lock

from railcheck.remote.runner.basics import TYPE_CHECKING, settings

if TYPE_CHECKING:
    from typing import Any

SIZE_DIGITS = 10
SIGNALLED = "it was sent a signal"

write_lock = allocate_lock()


def whole_messages(received: bytearray) -> "list[Any]":
    """Take them out of `received`."""
    messages = []
    while len(received) >= SIZE_DIGITS:
        end = SIZE_DIGITS + int(received[:SIZE_DIGITS])
        if len(received) < end:
            break
        messages.append(marshal.loads(received[SIZE_DIGITS:end]))
        del received[:end]
    return messages


def as_json(value: "Any") -> str:
    if isinstance(value, str):
        return encode_basestring_ascii(value)
    if isinstance(value, dict):
        return "{" + ",".join([f"{as_json(key)}:{as_json(each)}" for key, each in value.items()]) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(as_json, value)) + "]"
    return "null" if value is None else repr(value).lower()


def say(kind: str, body: object = None) -> None:
    line = memoryview(f"\n{settings['mark']}{as_json([kind, body])}\n".encode())
    with write_lock:
        try:
            while line:
                line = line[os.write(1, line) :]
        except OSError:
            return  # The main thread sees the end of the connection too.
