"""Running a batch's commands, each in a thread: at once, in queues, repeated, or left running as servers."""

import base64
import os
import re
import selectors
import threading
import time
from contextlib import suppress
from typing import IO

from railcheck.remote.runner import CHUNK_BYTES, POLL_S, Json, decode, encode, say, settings, spawn
from railcheck.remote.runner.processes import Family, Unstartable, full_argv, listeners, uses_sudo

CANNOT_START = 126  # As in a shell.
SUDO_REFUSAL = (
    rb"(?m)^sudo(-rs)?: .*(password is required|authentication is required|must have a tty|no tty present"
    rb"|no new privileges|effective uid is not 0|setuid bit set|afraid I can't)"
    rb"|is not in the sudoers file|is not allowed to (execute|run sudo)|may not run sudo"
)


class Capture:
    """One output stream, thinned as it arrives."""

    def __init__(self, thin: str = "") -> None:
        self.pattern = re.compile(encode(thin)) if thin else None
        self.seen: "set[tuple[bytes, ...]]" = set()
        self.kept = bytearray()
        self.partial_line = b""

    def add(self, chunk: bytes) -> None:
        if self.flooded():
            return
        if self.pattern is None:
            self.kept += chunk
            return
        *lines, self.partial_line = (self.partial_line + chunk).split(b"\n")
        for line in lines:
            match = self.pattern.search(line)
            if not match or match.groups() not in self.seen:
                self.kept += line + b"\n"
            if match:
                self.seen.add(match.groups())

    def flooded(self) -> bool:
        return bool(len(self.kept) + len(self.partial_line) > settings["max_output_bytes"])

    def data(self) -> bytes:
        data = bytes(self.kept + self.partial_line)
        return data[:CHUNK_BYTES] if self.flooded() else data  # The start of a flood shows what it was.


class Execution:
    """One run of one command, from its start until nothing of it is left."""

    def __init__(self, command: Json, earlier: "Execution | None" = None) -> None:
        self.command = command
        self.stdout: Capture = earlier.stdout if earlier else Capture(command["thin"])
        self.stderr: Capture = earlier.stderr if earlier else Capture(command["thin"])
        self.streams = selectors.PollSelector()
        self.argv: "list[bytes] | None" = None
        self.family: "Family | None" = None
        self.problem: "str | None" = None
        self.exit_code: "int | None" = None
        self.started = time.time() + command["delay_s"]
        self.began = self.finished = time.monotonic() + command["delay_s"]
        self.ended = threading.Event()

    def run(self) -> None:
        while not self.problem and time.monotonic() < self.began:
            time.sleep(POLL_S)
        try:
            self.argv = full_argv(self.command)
            if not self.problem:
                self.family = Family(self.argv, self.command)
        except Unstartable as error:
            self.stop(str(error))
        except (OSError, ValueError) as error:
            self.stderr.add(encode(f"railcheck: cannot start the command: {error}\n"))
            self.exit_code = CANNOT_START
        if self.family:
            self.watch(self.family)
        if self.exit_code == 1 and uses_sudo(self.command) and re.search(SUDO_REFUSAL, self.stderr.data()):
            self.problem = "no-sudo"

    def watch(self, family: Family) -> None:
        stdin, stdout, stderr = family.leader.stdin, family.leader.stdout, family.leader.stderr
        assert stdout
        assert stderr
        with stdout, stderr:
            try:
                self.streams.register(stdout, selectors.EVENT_READ, self.stdout)
                self.streams.register(stderr, selectors.EVENT_READ, self.stderr)
                if stdin:
                    spawn(feed, stdin, self.command["stdin"])
                while not (self.problem or family.leader_ended()):
                    # Once both streams have closed, the exit is usually a moment away.
                    self.read(POLL_S if self.streams.get_map() else POLL_S / 10)
                    if (
                        time.monotonic() > self.began + self.command["timeout_s"]
                        and not family.leader_ended()
                    ):
                        self.stop("timeout")
            finally:
                self.exit_code = family.end(pause=self.read)
            for _ in range(32):  # More than a pipe holds; bounded, as a daemon may have kept it open.
                if not self.read(0):
                    break

    def read(self, wait_s: float = POLL_S) -> bool:
        ready = self.streams.select(wait_s)
        for stream, _ in ready:
            chunk = os.read(stream.fd, CHUNK_BYTES)
            stream.data.add(chunk)
            if stream.data.flooded():
                self.stop("flood")
            if not chunk:
                self.streams.unregister(stream.fd)
        return bool(ready)

    def stop(self, problem: str = "stopped") -> None:
        if not self.ended.is_set():
            self.problem = self.problem or problem

    def mark_ended(self) -> None:
        self.finished = time.monotonic()
        self.ended.set()

    def has_ended(self, wait_s: float = 0) -> bool:
        """Also gives up on one whose start hangs, as on a dead mount. If that ever starts, it is ended."""
        if (
            not (self.ended.wait(wait_s) or self.family)
            and time.monotonic() > self.began + settings["silence_s"]
        ):
            self.stop("timeout")
            self.mark_ended()
        return self.ended.is_set()

    def wait(self) -> None:
        while not self.has_ended(1):
            pass

    def is_ready(self, ports: "dict[int, set[str]]") -> bool:
        port = self.command["listens_on"]
        if self.family is None or (self.command["greets"] and not self.greeting()):
            return False
        return port is None or (
            port in ports and (self.command["detaches"] or self.family.holds_any(ports[port]))
        )

    def greeting(self) -> str:
        return decode(self.stdout.kept[: self.stdout.kept.find(b"\n") + 1])

    def output(self) -> Json:
        """Waits for the end."""
        self.wait()
        stdout = self.stdout.data()
        return {
            "argv": self.command["argv"],
            "sudo": self.command["sudo"],
            "exit_code": None if self.problem else self.exit_code,
            "problem": self.problem,
            "stdout": decode(base64.b64encode(stdout) if self.command["base64"] else stdout),
            "stderr": decode(self.stderr.data()),
            "started": self.started,
            "duration_s": self.finished - self.began,
        }


def feed(stdin: "IO[bytes]", text: str) -> None:
    with suppress(BrokenPipeError), stdin:
        stdin.write(encode(text))


class Commands:
    """Commands that are ended together. `run`, `serve`, `collect` and `join` return outputs by key."""

    def __init__(self) -> None:
        self.running: "set[Execution]" = set()
        self.servers: "list[tuple[str, Execution]]" = []
        self.left: "dict[str, Execution]" = {}
        self.closed = False

    def start(self, execution: Execution) -> Execution:
        def see_through() -> None:
            try:
                execution.run()
            except Exception as error:  # Before anyone is let go on, and takes half an output for a whole.
                say("failed", repr(error))
            execution.mark_ended()
            self.running.remove(execution)

        self.running.add(execution)
        if self.closed:
            execution.stop()
        spawn(see_through)
        return execution

    def run(self, commands: Json) -> Json:
        outputs = dict.fromkeys(commands)
        others_ended = threading.Event()

        def in_order(keys: "list[str]") -> None:
            for key in keys:
                outputs[key] = self.start(Execution(commands[key])).output()

        def repeatedly(key: str) -> None:
            outputs[key] = self.repeat(commands[key], others_ended)

        queues: "dict[object, list[str]]" = {}
        repeaters = []
        for number, (key, command) in enumerate(commands.items()):
            if command["every_s"] is None:
                queues.setdefault(command["queue"] or number, []).append(key)
            else:
                repeaters.append(spawn(repeatedly, key))
        for thread in [spawn(in_order, keys) for keys in queues.values()]:
            thread.join()
        others_ended.set()
        for thread in repeaters:
            thread.join()
        return outputs

    def repeat(self, command: Json, enough: threading.Event) -> Json:
        first = last = Execution(command)
        exit_code = None
        while True:
            self.start(last).wait()
            exit_code = exit_code or last.exit_code
            if last.problem or enough.wait(last.began + command["every_s"] - time.monotonic()):
                break
            last = Execution(command, last)
        last.exit_code, last.started, last.began = exit_code, first.started, first.began
        return last.output()

    def serve(self, commands: Json) -> Json:
        """Readiness is read from /proc, since a probe would use up perftest's only connection."""
        taken = listeners() if commands else {}
        starting = {key: Execution(command) for key, command in commands.items()}
        for server in starting.values():
            if server.command["listens_on"] in taken:
                server.stop("port-in-use")
            self.start(server)
        failed = {}
        nap_s = 0.005
        while starting:
            time.sleep(nap_s)
            nap_s = min(1.5 * nap_s, POLL_S)
            ports = listeners()
            for key, server in list(starting.items()):
                ended = server.has_ended()
                if server.is_ready(ports):
                    self.servers.append((key, starting.pop(key)))
                elif ended:
                    failed[key] = starting.pop(key).output()
        return failed

    def collect(self, wait_s: float) -> Json:
        servers, self.servers = self.servers, []
        until = time.monotonic() + wait_s
        for _, server in servers:
            if not server.has_ended(until - time.monotonic()):
                server.stop()
        return {key: server.output() for key, server in servers}

    def leave(self, commands: Json) -> None:
        self.left.update({key: self.start(Execution(command)) for key, command in commands.items()})

    def join(self) -> Json:
        left, self.left = self.left, {}
        return {key: execution.output() for key, execution in left.items()}

    def close(self) -> None:
        self.closed = True
        running = self.running.copy()
        for execution in running:
            execution.stop()
        for execution in running:
            if execution.argv:  # One that is still looking for its program will now never start it.
                execution.wait()
