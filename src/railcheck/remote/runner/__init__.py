"""The program that works on a node, and what its parts share.

`wire` sends its source over the connection; it is never installed. It needs only the standard library of
Python 3.6, hence the quoted annotations.
"""

import json
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

Json = Any

CHUNK_BYTES = 65536
POLL_S = 0.05
ROOTS = "RAILCHECK_ROOTS"
"""A variable in a pod: where the host's file systems are, whose programs come before the image's."""
SIGNALLED = "it was sent a signal"
INPUT_CLOSED = "the connection closed"

settings: Json = {}
"""From the controller: see `wire.bootstrap`."""

_saying = threading.Lock()


def say(kind: str, body: Json = None) -> None:
    line = f"\n{settings['mark']}{json.dumps([kind, body])}\n"
    with _saying, suppress(OSError):  # The main thread sees the end of the connection too.
        sys.stdout.buffer.write(line.encode())
        sys.stdout.buffer.flush()


def spawn(work: "Callable[..., object]", *arguments: object) -> threading.Thread:
    """Start a thread. If it fails, the controller is told, and gives the node up."""

    def reporting_failure() -> None:
        try:
            work(*arguments)
        except Exception as error:
            say("failed", repr(error))

    thread = threading.Thread(target=reporting_failure, daemon=True)
    thread.start()
    return thread


def encode(text: str) -> bytes:
    """Python 3.6 would take the login's locale, which is often ASCII."""
    return text.encode("utf-8", "surrogateescape")


def decode(data: "bytes | bytearray") -> str:
    return data.decode("utf-8", "replace")
