"""The bytes between the controller and the runner.

The runner reads marshal, which needs no import. It answers in JSON, which is safe to read from any node.
"""

import json
import marshal
import shlex
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from railcheck.remote.protocol import MAX_OUTPUT_BYTES, Batch, Command, Output, Reply
from railcheck.remote.runner.messages import SIZE_DIGITS
from railcheck.remote.settings import Periods

MARK = "@railcheck "
"""Begins each message from a node, which sets it apart from whatever a shell profile prints."""

# The runner follows only when this has spoken: a shell reads ahead, and would swallow it.
LOADER = """# railcheck runner
import marshal, os, sys
sys.version_info >= (3, 6) or sys.exit("found Python " + sys.version.split()[0])
import _signal
_signal.alarm({wait_s})
dialect = "%s %s" % (sys.implementation.cache_tag, sys.hexversion & 255)
os.write(1, b'\\n{mark}["python", "%s"]\\n' % dialect.encode())
def take(size, data=b""):
    while len(data) < size: data += os.read(0, size - len(data)) or sys.exit()
    return data
for name, code in marshal.loads(take(int(take({digits})))):
    module = sys.modules[name] = type(sys)(name)
    exec(code, vars(module))
module.main()"""
OUR_DIALECT = f"{sys.implementation.cache_tag} {sys.hexversion & 255}"
"""Interpreters of one dialect run the same bytecode. The number sets pre-releases apart."""
RUNNER = "railcheck.remote.runner"
MODULES = "basics messages files programs launch processes loop streams job jobs claim main"
"""Each after those that it imports."""
MARSHAL_VERSION = 4
"""Every Python from 3.4 reads it."""


def frame(message: Any) -> bytes:
    data = marshal.dumps(message, MARSHAL_VERSION)
    return b"%*d" % (SIZE_DIGITS, len(data)) + data


HEARTBEAT = frame(None)
CLOSE = frame("close")


class RunnerCode(NamedTuple):
    source: bytes
    bytecode: bytes

    def in_dialect(self, dialect: object) -> bytes:
        """Compiling it would add a quarter to a node's work of gathering facts."""
        return self.bytecode if dialect == OUR_DIALECT else self.source


@cache
def runner_code() -> RunnerCode:
    sources = [(f"{RUNNER}.{name}", (files(RUNNER) / f"{name}.py").read_bytes()) for name in MODULES.split()]
    compiled = [(name, compile(source, name, "exec", optimize=2)) for name, source in sources]
    return RunnerCode(frame(sources), frame(compiled))


def bootstrap(python: str, path: Sequence[str], periods: Periods) -> bytes:
    """Input for `sh`. It says "shell", and then "python" and its dialect if that starts."""
    loader = LOADER.format(mark=MARK, digits=SIZE_DIGITS, wait_s=int(periods.silence_s) + 5)
    lines = [f"""echo '{MARK}["shell", null]'"""]
    if path:
        lines.append(f'export PATH={shlex.quote(":".join(path))}:"$PATH"')
    lines.append("exec " + shlex.join([python, "-I", "-S", "-c", loader]))
    return "\n".join([*lines, ""]).encode()


def encode_settings(run_id: str, periods: Periods) -> bytes:
    return frame({"run_id": run_id, "mark": MARK, "max_output_bytes": MAX_OUTPUT_BYTES, **_plain(periods)})


def encode_batch(batch: Batch) -> bytes:
    return frame(_plain(batch))


def decode_reply(body: dict[str, Any]) -> Reply:
    outputs = {
        key: Output(**{**output, "argv": tuple(output["argv"])}) for key, output in body["outputs"].items()
    }
    return Reply(body["files"], body["links"], outputs)


def _plain(value: Any) -> Any:
    """marshal takes only the built-in types themselves."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, tuple | list):
        return list(map(_plain, value))
    if isinstance(value, Batch | Command | Periods):
        return {name: _plain(getattr(value, name)) for name in value.__slots__}
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    return value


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
