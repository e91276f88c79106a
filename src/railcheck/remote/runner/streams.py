"""A process's input and output."""

import os
import select

from railcheck.remote.runner.basics import CHUNK_BYTES, TYPE_CHECKING, settings

if TYPE_CHECKING:
    from railcheck.remote.runner.loop import Loop


class Capture:
    """One output stream, thinned as it arrives."""

    def __init__(self, thin: str = "") -> None:
        self.pattern = None
        if thin:
            import re

            self.pattern = re.compile(thin.encode())
        self.seen: "set[tuple[bytes, ...]]" = set()
        self.kept = bytearray()
        self.partial_line = bytearray()

    def add(self, chunk: bytes) -> None:
        if self.flooded():
            return
        if self.pattern is None:
            self.kept += chunk
            return
        for line in self.whole_lines(chunk):
            match = self.pattern.search(line)
            if match and match.groups() in self.seen:
                continue
            if match:
                self.seen.add(match.groups())
            self.kept += line + b"\n"

    def whole_lines(self, chunk: bytes) -> "list[bytes]":
        head, newline, tail = chunk.rpartition(b"\n")
        lines = (bytes(self.partial_line) + head).split(b"\n") if newline else []
        if newline:
            self.partial_line.clear()
        self.partial_line += tail
        return lines

    def flooded(self) -> bool:
        return bool(len(self.kept) + len(self.partial_line) > settings["max_output_bytes"])

    def data(self) -> bytes:
        data = bytes(self.kept + self.partial_line)
        return data[:CHUNK_BYTES] if self.flooded() else data  # The start of a flood shows what it was.


class Pipes:
    """Has the loop feed a process and take its output, without blocking on either."""

    def __init__(self, loop: "Loop", text: bytes) -> None:
        self.loop = loop
        self.unsent = memoryview(text)
        self.ours: "dict[int, Capture | None]" = {}
        self.theirs: "list[int]" = []

    def open(self, stdout: Capture, stderr: Capture) -> None:
        if self.unsent:
            theirs, ours = os.pipe()
            self.add(ours, theirs, None)
        else:
            self.theirs.append(os.open(os.devnull, os.O_RDONLY))
        self.add(*os.pipe(), capture=stdout)
        self.add(*os.pipe(), capture=stderr)

    def add(self, ours: int, theirs: int, capture: "Capture | None") -> None:
        self.ours[ours] = capture
        self.theirs.append(theirs)
        os.set_blocking(ours, False)
        self.loop.watch(ours, select.POLLIN if capture else select.POLLOUT, self.move)

    def close_theirs(self) -> None:
        while self.theirs:
            os.close(self.theirs.pop())

    def move(self, descriptor: int) -> None:
        capture = self.ours[descriptor]
        if not (take(descriptor, capture) if capture else self.feed(descriptor)):
            self.close(descriptor)

    def feed(self, descriptor: int) -> bool:
        try:
            self.unsent = self.unsent[os.write(descriptor, self.unsent) :]
        except BrokenPipeError:
            return False
        return bool(self.unsent)

    def close(self, descriptor: int) -> None:
        self.loop.forget(descriptor)
        del self.ours[descriptor]
        os.close(descriptor)

    def drain(self) -> None:
        for descriptor, capture in list(self.ours.items()):
            for _ in range(32):  # More than a pipe holds; bounded, as a daemon may have kept it open.
                if not (capture and take(descriptor, capture)):
                    break
            self.close(descriptor)


def take(descriptor: int, capture: Capture) -> bool:
    try:
        chunk = os.read(descriptor, CHUNK_BYTES)
    except BlockingIOError:  # Only when draining: the loop reads what is ready.
        return False
    capture.add(chunk)
    return bool(chunk)
