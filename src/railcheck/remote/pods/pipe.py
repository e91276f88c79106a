"""The standard streams of a command in a pod, over the client's WebSocket."""

import select
import threading
from collections.abc import Callable
from typing import Any

from websocket import ABNF, WebSocketException

_STDIN, _STDOUT, _STDERR, _STATUS = b"\0", b"\1", b"\2", b"\3"
_FRAME_S = 60
"""For the rest of a frame that has begun, and for one that is sent."""
_LARGEST_FRAME_BYTES = 32 * 1024


class PodPipe:
    def __init__(self, websocket: Any, on_close: Callable[[], None]) -> None:
        websocket.settimeout(_FRAME_S)
        self._websocket, self._socket = websocket, websocket.sock
        self._on_close = on_close
        self._timeout_s = 0.0
        self._errors = b""
        # One thread reads while another writes, and a TLS connection serves only one at a time.
        self._lock = threading.Lock()

    def settimeout(self, seconds: float) -> None:
        self._timeout_s = seconds

    def send(self, data: bytes) -> int:
        with self._lock:
            try:
                self._websocket.send_binary(_STDIN + data[:_LARGEST_FRAME_BYTES])
            except WebSocketException as error:
                raise BrokenPipeError(str(error)) from None
        return min(len(data), _LARGEST_FRAME_BYTES)

    def recv(self, size: int) -> bytes:
        while True:
            self._await_frame()
            with self._lock:
                try:
                    opcode, frame = self._websocket.recv_data(control_frame=True)
                except (WebSocketException, OSError):
                    return b""
            channel, data = (frame[:1], frame[1:]) if opcode == ABNF.OPCODE_BINARY else (b"", b"")
            if channel == _STDOUT and data:
                return bytes(data)
            if channel == _STDERR or (channel == _STATUS and not self._errors):
                self._errors = (self._errors + data)[-4096:]
            if opcode == ABNF.OPCODE_CLOSE:
                return b""

    def errors(self) -> str:
        return self._errors.decode(errors="replace")

    def close(self) -> None:
        self._websocket.shutdown()
        self._on_close()

    def _await_frame(self) -> None:
        poller = select.poll()  # select itself takes no descriptor above 1,023.
        poller.register(self._socket, select.POLLIN)
        is_buffered = getattr(self._socket, "pending", int)()
        if not (is_buffered or poller.poll(self._timeout_s * 1000)):
            raise TimeoutError
