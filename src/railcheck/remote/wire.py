"""The bytes between the controller and the runner: its source, and then lines of JSON both ways."""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from functools import cache
from importlib.resources import files
from typing import Any

from railcheck.remote import runner
from railcheck.remote.protocol import MAX_OUTPUT_BYTES, Batch, Command, Output, Reply
from railcheck.remote.settings import Periods

MARK = "@railcheck "
"""Begins each message from a node, which sets it apart from whatever a shell profile prints."""
HEARTBEAT = b"null\n"
CLOSE = b'"close"\n'

# The source follows only when this has spoken: a shell reads ahead, and would swallow it.
LOADER = """# railcheck runner
import json, os, signal, sys
sys.version_info >= (3, 6) or sys.exit("found Python " + sys.version.split()[0])
signal.alarm({wait_s})
os.write(1, b'\\n{mark}["python", null]\\n')
sent = b""
while len(sent) < {size}: sent += os.read(0, {size} - len(sent)) or sys.exit()
signal.alarm(0)
for name, source in json.loads(sent):
    module = sys.modules[name] = type(sys)(name)
    exec(source, vars(module))
module.main(json.loads(sys.argv[1]))"""
MODULES = "__init__", "files", "claim", "processes", "commands", "main"
"""Each after those that it imports."""


@cache
def runner_source() -> bytes:
    sources = [
        (
            f"{runner.__name__}.{name}".removesuffix(".__init__"),
            (files(runner) / f"{name}.py").read_text("utf-8"),
        )
        for name in MODULES
    ]
    return json.dumps(sources).encode()


def bootstrap(python: str, path: Sequence[str], run_id: str, periods: Periods) -> bytes:
    """Input for `sh`. It says "shell", and then "python" if that starts."""
    loader = LOADER.format(mark=MARK, size=len(runner_source()), wait_s=int(periods.silence_s) + 5)
    settings = {"run_id": run_id, "mark": MARK, "max_output_bytes": MAX_OUTPUT_BYTES, **asdict(periods)}
    lines = [f"""echo '{MARK}["shell", null]'"""]
    if path:
        lines.append(f'export PATH={shlex.quote(":".join(path))}:"$PATH"')
    lines.append("exec " + shlex.join([python, "-I", "-S", "-c", loader, json.dumps(settings)]))
    return "\n".join([*lines, ""]).encode()


def encode_batch(batch: Batch) -> bytes:
    """Inputs follow the batch, each once, as all of a node's GPUs get the same long script."""
    inputs: dict[str, int] = {}

    def as_dict(value: Any) -> dict[str, Any]:
        if isinstance(value, Mapping):
            return dict(value)
        values = {field.name: getattr(value, field.name) for field in fields(value)}
        if isinstance(value, Command):
            values["stdin"] = inputs.setdefault(value.stdin, len(inputs))
        return values

    return f"[{json.dumps(batch, default=as_dict)}, {json.dumps(list(inputs))}]\n".encode()


def decode_reply(body: dict[str, Any]) -> Reply:
    outputs = {
        key: Output(**{**output, "argv": tuple(output["argv"])}) for key, output in body["outputs"].items()
    }
    return Reply(body["files"], body["links"], outputs, body["greetings"])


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
