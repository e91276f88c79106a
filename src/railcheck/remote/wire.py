"""The bytes between the controller and the runner."""

import dataclasses
import json
import shlex
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from railcheck.remote.protocol import MAX_OUTPUT_BYTES, Batch, Output, Reply
from railcheck.remote.settings import Periods

MARK = "@railcheck "
"""Begins each message from a node, which sets it apart from whatever a shell profile prints."""
HEARTBEAT = b"\n"
CLOSE = b"close\n"

# The runner follows only when this has spoken: a shell reads ahead, and would swallow it.
LOADER = """# railcheck runner
import os, signal, sys
sys.version_info >= (3, 6) or sys.exit("found Python " + sys.version.split()[0])
signal.alarm({wait_s})
os.write(1, b'\\n{mark}["python", null]\\n')
source = b""
while len(source) < {size}: source += os.read(0, {size} - len(source)) or sys.exit()
exec(compile(source, "runner.py", "exec"))"""


@cache
def runner_source() -> bytes:
    return files("railcheck.remote").joinpath("runner.py").read_bytes()


def bootstrap(python: str, path: Sequence[str], periods: Periods) -> bytes:
    """Input for `sh`. It says "shell", and then "python" if that starts."""
    loader = LOADER.format(mark=MARK, size=len(runner_source()), wait_s=int(periods.silence_s) + 5)
    lines = [f"""echo '{MARK}["shell", null]'"""]
    if path:
        lines.append(f'export PATH={shlex.quote(":".join(path))}:"$PATH"')
    lines.append("exec " + shlex.join([python, "-I", "-S", "-c", loader]))
    return "\n".join([*lines, ""]).encode()


def encode_settings(run_id: str, periods: Periods) -> bytes:
    return _line({"run_id": run_id, "mark": MARK, "max_output_bytes": MAX_OUTPUT_BYTES, **_plain(periods)})


def encode_batch(batch: Batch) -> bytes:
    return _line(batch)


def decode_reply(body: dict[str, Any]) -> Reply:
    outputs = {
        key: Output(**{**output, "argv": tuple(output["argv"])}) for key, output in body["outputs"].items()
    }
    return Reply(body["files"], body["links"], outputs)


def _line(message: object) -> bytes:
    return json.dumps(message, default=_plain).encode() + b"\n"


def _plain(value: Any) -> dict[str, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


class Decoder:
    """Picks the messages out of a node's standard output."""

    def __init__(self) -> None:
        self._partial_line = bytearray()
        self.noise = ""
        """The last line that was not a message."""

    @property
    def mid_message(self) -> bool:
        return self._partial_line.startswith(MARK.encode())

    def feed(self, chunk: bytes) -> list[tuple[str, Any]]:
        self._partial_line += chunk
        if b"\n" not in chunk:
            if not self.mid_message:
                del self._partial_line[:-4096]
            return []
        *lines, self._partial_line = self._partial_line.split(b"\n")
        messages = []
        for line in lines:
            noise, marked, message = line.partition(MARK.encode())
            if marked:
                kind, body = json.loads(message)
                messages.append((kind, body))
            elif noise.strip():
                self.noise = noise.decode(errors="replace")
        return messages
