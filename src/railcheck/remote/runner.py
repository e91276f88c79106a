"""The script that works on a node. It is sent over the connection and never installed.

It needs only the standard library of Python 3.6, hence the quoted annotations. Standard input brings
lines of JSON: the settings, then batches (see protocol.py). An empty line is a heartbeat.
"""

# ruff: noqa: UP037

import binascii
import glob
import json
import os
import re
import select
import signal
import socket
import subprocess
import threading
import time
from collections import deque

TYPE_CHECKING = False  # Importing typing would slow every start.
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    Json = dict[str, Any]

SBIN = "/usr/local/sbin:/usr/sbin:/sbin"
CHUNK_BYTES = 65536
POLL_S = 0.05
KILL_WAIT_S = 2  # A process stuck in a driver outlives SIGKILL, and must not hold up the rest.
MAX_READERS = 512
SUDO_REFUSAL = (
    r"(?m)^sudo(-rs)?: .*(password is required|authentication is required|must have a tty|no tty present"
    r"|no new privileges|effective uid is not 0|setuid bit set|afraid I can't)"
    r"|is not in the sudoers file|is not allowed to (execute|run sudo)|may not run sudo"
)

settings: "Json" = {}


def decode(data: "bytes | bytearray") -> str:
    return data.decode("utf-8", "replace")


def spawn(work: "Callable[..., object]", *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def whole_lines(partial_line: bytearray, chunk: bytes) -> "list[bytes]":
    """Return the lines that the chunk completes, and leave the rest in `partial_line`."""
    head, newline, tail = chunk.rpartition(b"\n")
    lines = (bytes(partial_line) + head).split(b"\n") if newline else []
    if newline:
        partial_line.clear()
    partial_line += tail
    return lines


# Files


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
    return decode(os.path.realpath(path))


def map_paths(function: "Callable[[bytes], Any]", paths: "Iterable[bytes]") -> "dict[bytes, Any]":
    """Leave out paths that fail or block. A sick driver can hold a sysfs read for ever."""
    waiting = deque(sorted(set(paths)))
    total = len(waiting)
    results: "dict[bytes, Any]" = {}
    done = threading.Event()

    def work() -> None:
        while True:
            try:
                path = waiting.popleft()
            except IndexError:
                return
            try:
                results[path] = function(path)
            except OSError:
                results[path] = None
            if len(results) == total:
                done.set()

    readers = [spawn(work)]
    count, progressed = 0, time.monotonic()
    while total and not done.wait(POLL_S):
        if len(results) > count:
            count, progressed = len(results), time.monotonic()
        elif waiting and len(readers) < MAX_READERS:
            readers += [spawn(work) for _ in readers]
        elif time.monotonic() - progressed > settings["read_timeout_s"]:
            break
    return {path: result for path, result in sorted(results.copy().items()) if result is not None}


def map_matches(function: "Callable[[bytes], str]", patterns: "list[str]") -> "dict[str, str]":
    matches = map_paths(glob.glob, (pattern.encode() for pattern in patterns))
    results = map_paths(function, (path for paths in matches.values() for path in paths))
    return {decode(path): result for path, result in results.items()}


# Processes


def session_members(sessions: "set[int]") -> "list[int]":
    members = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        try:
            if os.getsid(pid) in sessions:
                members.append(pid)
        except OSError:
            continue
    return members


def live_processes() -> "dict[int, tuple[int, int]]":
    """The parent and the session of each process that is not a zombie."""
    table = {}
    for name in filter(bytes.isdigit, os.listdir(b"/proc")):
        try:
            state, parent, _, session = read_file(b"/proc/%s/stat" % name).rpartition(b")")[2].split()[:4]
        except (OSError, ValueError):
            continue
        if state != b"Z":
            table[int(name)] = int(parent), int(session)
    return table


def listeners() -> "dict[int, set[str]]":
    """The listening sockets of each TCP port, named as in /proc/PID/fd."""
    ports: "dict[int, set[str]]" = {}
    for table in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6")):
        with open(table) as lines:
            for fields in map(str.split, lines):
                if fields[3] == "0A":
                    ports.setdefault(int(fields[1][-4:], 16), set()).add(f"socket:[{fields[9]}]")
    return ports


def holds_socket(pid: int, sockets: "set[str]") -> bool:
    try:
        return any(os.readlink(f"/proc/{pid}/fd/{fd}") in sockets for fd in os.listdir(f"/proc/{pid}/fd"))
    except PermissionError:
        return True  # Root's files are hidden from us, but the port was free when this process began.
    except OSError:
        return False


def find_program(name: str, path: str, as_root: bool = False) -> "str | None":
    for candidate in [name] if "/" in name else (f"{folder or '.'}/{name}" for folder in path.split(":")):
        if (as_root or os.access(candidate, os.X_OK)) and os.path.isfile(candidate):
            return os.path.abspath(candidate)
    return None


def parse_cpus(text: str) -> "set[int]":
    spans = [part.split("-") for part in text.split(",")]
    return {cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)}


class Family:
    """A command, which leads a new session, and its descendants. No other process is ever signalled."""

    def __init__(self, leader: int) -> None:
        self.leader = leader
        self.sessions = {leader}

    def leader_ended(self) -> bool:
        # The leader is reaped last, so that no stranger can be given its id while we use it.
        return os.waitid(os.P_PID, self.leader, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def members(self) -> "list[int]":
        if self.leader_ended() and set(session_members(self.sessions)) <= {self.leader}:
            return []  # The usual case, settled without reading every process's state.
        table = live_processes()
        found: "set[int]" = set()
        fresh = {pid for pid, (_, session) in table.items() if session in self.sessions}
        while fresh:
            found |= fresh
            fresh = {pid for pid, (parent, _) in table.items() if parent in fresh} - found
        # Remember sessions that descendants began, since the link to them dies with their parents.
        self.sessions = {self.leader} | {table[pid][1] for pid in found}
        self.sessions.discard(os.getsid(0))
        return sorted(found)


def send_signal(pids: "list[int]", signal_number: signal.Signals) -> None:
    roots = []
    for pid in pids:
        try:
            os.kill(pid, signal_number)
        except PermissionError:
            roots.append(str(pid))
        except ProcessLookupError:
            continue
    if roots and find_program("sudo", os.environ["PATH"]):
        argv = ["sudo", "-n", "--", "kill", "-s", signal_number.name[3:], *roots]
        subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


class Capture:
    """One output stream, thinned as it arrives."""

    def __init__(self, thin: str = "") -> None:
        self.pattern = re.compile(thin.encode()) if thin else None
        self.seen: "set[tuple[bytes, ...]]" = set()
        self.kept = bytearray()
        self.partial_line = bytearray()

    def add(self, chunk: bytes) -> None:
        if self.flooded():
            return
        if self.pattern is None:
            self.kept += chunk
            return
        for line in whole_lines(self.partial_line, chunk):
            match = self.pattern.search(line)
            if match and match.groups() in self.seen:
                continue
            if match:
                self.seen.add(match.groups())
            self.kept += line + b"\n"

    def flooded(self) -> bool:
        return bool(len(self.kept) + len(self.partial_line) > settings["max_output_bytes"])

    def data(self) -> bytes:
        data = bytes(self.kept + self.partial_line)
        return data[:CHUNK_BYTES] if self.flooded() else data  # The start of a flood shows what it was.


class Job:
    """One run of one command, watched by a thread of its own."""

    def __init__(self, command: "Json", captures: "tuple[Capture, Capture] | None" = None) -> None:
        self.command = command
        self.stdout, self.stderr = captures or (Capture(), Capture(command["thin"]))
        self.uses_sudo = command["sudo"] and os.geteuid() != 0
        self.problem: "str | None" = None
        self.exit_code: "int | None" = None
        self.family: "Family | None" = None
        self.ended = threading.Event()
        self.started = time.time()
        self.began = time.monotonic()
        self.duration_s = 0.0
        self.deadline = self.began + command["timeout_s"]

    def stop(self, problem: str = "stopped") -> None:
        if not self.ended.is_set():
            self.problem = self.problem or problem
            self.deadline = min(self.deadline, time.monotonic())

    def wait(self) -> None:
        while not self.ended.wait(0.5):
            if self.overdue():
                self.stop("timeout")
                return

    def overdue(self) -> bool:
        """Even starting a program can block, on a dead network mount."""
        return bool(time.monotonic() > self.deadline + settings["grace_s"] + KILL_WAIT_S + 1)

    def listens(self, ports: "dict[int, set[str]]") -> bool:
        if self.family is None:
            return False
        if self.command["listens_on"] is None:
            return True
        sockets = ports.get(self.command["listens_on"], set())
        return bool(sockets) and any(
            holds_socket(pid, sockets) for pid in session_members({self.family.leader})
        )

    def output(self) -> "Json":
        stdout = self.stdout.data()
        return {
            "argv": self.command["argv"],
            "sudo": self.command["sudo"],
            "exit_code": None if self.problem else self.exit_code,
            "problem": self.problem,
            "stdout": decode(
                binascii.b2a_base64(stdout, newline=False) if self.command["base64"] else stdout
            ),
            "stderr": decode(self.stderr.data()),
            "started": self.started,
            "duration_s": self.duration_s,
        }

    def run(self) -> None:
        try:
            argv = self.resolve()
            if not self.problem:
                self.supervise(self.start(argv))
            if self.uses_sudo and self.exit_code == 1 and re.search(SUDO_REFUSAL, decode(self.stderr.data())):
                self.problem = "no-sudo"
        except (OSError, ValueError) as error:
            self.stderr.add(f"railcheck: cannot start the command: {error}\n".encode("utf-8", "replace"))
            self.exit_code = 126  # As in a shell.
        finally:
            self.duration_s = time.monotonic() - self.began
            self.ended.set()

    def resolve(self) -> "list[str]":
        """Find the program before sudo does, since sudo has a PATH of its own."""
        name, *arguments = self.command["argv"]
        added = self.command["env"]
        program = find_program(name, added.get("PATH", os.environ["PATH"]), self.uses_sudo)
        if program is None:
            self.stop("missing")
            return []
        if not self.uses_sudo:
            return [program, *arguments]
        sudo = find_program("sudo", os.environ["PATH"])
        if sudo is None:
            self.stop("no-sudo")
            return []
        # sudo drops variables. Without any, the program is named directly, so narrow sudoers rules match.
        through_env = ["env", *(f"{key}={value}" for key, value in added.items())] if added else []
        return [sudo, "-n", "--", *through_env, program, *arguments]

    def start(self, argv: "list[str]") -> "subprocess.Popen[bytes]":
        if self.command["cpus"]:
            try:
                os.sched_setaffinity(0, parse_cpus(self.command["cpus"]))  # This thread, and so its child.
            except OSError:
                raise OSError("this login may not use CPUs " + self.command["cpus"]) from None
        added = {key.encode(): value.encode() for key, value in self.command["env"].items()}
        return subprocess.Popen(
            [word.encode("utf-8", "surrogateescape") for word in argv],
            env={**os.environb, b"LC_ALL": b"C", **added},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )

    def supervise(self, process: "subprocess.Popen[bytes]") -> None:
        family = self.family = Family(process.pid)
        pipes = Pipes(process, self.command["stdin"].encode(), self.stdout, self.stderr)
        while not (self.problem or family.leader_ended()):
            pipes.move(POLL_S)
            if self.stdout.flooded() or self.stderr.flooded():
                self.stop("flood")
            if time.monotonic() > self.deadline:
                self.stop("timeout")
        # SIGTERM comes first, so that mpirun and srun can end their ranks on other nodes.
        for signal_number, wait_s in (signal.SIGTERM, settings["grace_s"]), (signal.SIGKILL, KILL_WAIT_S):
            members = family.members()
            if not members:
                break
            send_signal(members, signal_number)
            until = time.monotonic() + wait_s
            while family.members() and time.monotonic() < until:
                pipes.move_for(POLL_S)
        pipes.drain()
        if self.stdout.flooded() or self.stderr.flooded():
            self.stop("flood")
        status = process.poll()
        self.exit_code = 128 - status if status is not None and status < 0 else status


class Pipes:
    """Feeds a process and takes its output, without blocking on either."""

    def __init__(self, process: "subprocess.Popen[bytes]", text: bytes, out: Capture, err: Capture) -> None:
        assert process.stdin and process.stdout and process.stderr  # noqa: PT018
        self.files = {file.fileno(): file for file in (process.stdin, process.stdout, process.stderr)}
        self.captures = {process.stdout.fileno(): out, process.stderr.fileno(): err}
        self.unsent = memoryview(text)
        self.nap_s = 0.0005
        self.poller = select.poll()
        for descriptor in self.files:
            os.set_blocking(descriptor, False)
            self.poller.register(descriptor, select.POLLIN if descriptor in self.captures else select.POLLOUT)

    def move(self, wait_s: float) -> bool:
        if not self.files:  # The exit is then usually a moment away.
            time.sleep(min(wait_s, self.nap_s))
            self.nap_s = min(2 * self.nap_s, POLL_S)
            return False
        ready = self.poller.poll(wait_s * 1000)
        for descriptor, _ in ready:
            if not (self.take(descriptor) if descriptor in self.captures else self.feed(descriptor)):
                self.poller.unregister(descriptor)
                self.files.pop(descriptor).close()
        return bool(ready)

    def take(self, descriptor: int) -> bool:
        chunk = os.read(descriptor, CHUNK_BYTES)
        self.captures[descriptor].add(chunk)
        return bool(chunk)

    def feed(self, descriptor: int) -> bool:
        try:
            self.unsent = self.unsent[os.write(descriptor, self.unsent) :]
        except BrokenPipeError:
            return False
        return bool(self.unsent)

    def move_for(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            self.move(seconds)

    def drain(self) -> None:
        for _ in range(32):  # More than a pipe holds; bounded, as a daemon may have kept it open.
            if not self.move(0):
                break
        for file in self.files.values():
            file.close()


class Jobs:
    """Jobs that are ended together."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.running: "list[Job]" = []
        self.servers: "list[tuple[str, Job]]" = []
        self.closed = False

    def start(self, job: Job) -> Job:
        with self.lock:
            if self.closed:
                job.stop()
            self.running = [other for other in self.running if not other.ended.is_set()] + [job]
        spawn(job.run)
        return job

    def close(self) -> None:
        with self.lock:
            self.closed = True
        stop_all(self.running)

    def run(self, commands: "dict[str, Json]") -> "dict[str, Json]":
        outputs: "dict[str, Json]" = {}
        others_ended = threading.Event()

        def run_in_order(keys: "list[str]") -> None:
            for key in keys:
                job = self.start(Job(commands[key]))
                job.wait()
                outputs[key] = job.output()

        def run_repeatedly(key: str) -> None:
            outputs[key] = self.repeat(commands[key], others_ended)

        queues: "dict[str, list[str]]" = {}
        alone = {}
        repeaters = []
        for key, command in commands.items():
            if command["every_s"] is not None:
                repeaters.append(spawn(run_repeatedly, key))
            elif command["queue"]:
                queues.setdefault(command["queue"], []).append(key)
            else:
                alone[key] = self.start(Job(command))
        in_order = [spawn(run_in_order, keys) for keys in queues.values()]
        for key, job in alone.items():
            job.wait()
            outputs[key] = job.output()
        for thread in in_order:
            thread.join()
        others_ended.set()
        for thread in repeaters:
            thread.join()
        return {key: outputs[key] for key in commands}

    def repeat(self, command: "Json", until: threading.Event) -> "Json":
        first = job = self.start(Job(command))
        exit_code = None
        while True:
            job.wait()
            exit_code = exit_code or job.exit_code
            if job.problem or until.wait(max(0, command["every_s"] - job.duration_s)):
                break
            job = self.start(Job(command, (first.stdout, first.stderr)))
        job.exit_code = exit_code
        job.started, job.duration_s = first.started, job.began + job.duration_s - first.began
        return job.output()

    def serve(self, commands: "dict[str, Json]") -> "dict[str, Json]":
        """Readiness is read from /proc, since a probe would use up perftest's only connection."""
        taken = set(listeners()) if commands else set()
        starting = {key: Job(command) for key, command in commands.items()}
        for job in starting.values():
            if job.command["listens_on"] in taken:
                job.stop("port-in-use")
            self.start(job)
        failed = {}
        nap_s = 0.005
        while starting:
            time.sleep(nap_s)
            nap_s = min(1.5 * nap_s, POLL_S)
            ports = listeners()
            for key, job in list(starting.items()):
                if job.listens(ports):
                    self.servers.append((key, starting.pop(key)))
                elif job.ended.is_set() or job.overdue():
                    job.stop("timeout")
                    failed[key] = starting.pop(key).output()
        return failed

    def collect(self, wait_s: float) -> "dict[str, Json]":
        servers, self.servers = self.servers, []
        until = time.monotonic() + wait_s
        for _, job in servers:
            job.ended.wait(max(0, until - time.monotonic()))
        stop_all([job for _, job in servers])
        return {key: job.output() for key, job in servers}


def stop_all(jobs: "list[Job]") -> None:
    for job in jobs:
        job.stop()
    for job in jobs:
        job.wait()


# The claim


def claim(text: str) -> "str | None":
    """Hold the node, or return who does. The kernel frees an abstract socket when its process ends."""
    address = "\0" + os.environ.get("RAILCHECK_LOCK", "railcheck")
    until = time.monotonic() + settings["read_timeout_s"]
    while time.monotonic() < until:
        lock = socket.socket(socket.AF_UNIX)
        try:
            lock.bind(address)
        except OSError:
            lock.close()
        else:
            lock.listen(1024)
            spawn(tell_callers, lock, json.dumps([settings["run_id"], text]).encode())
            return None
        try:
            run_id, holder = ask_holder(address)
        except (OSError, ValueError):
            time.sleep(POLL_S)  # The holder is just arriving or leaving.
        else:
            return None if run_id == settings["run_id"] else str(holder)
    return "a run that does not answer"


def ask_holder(address: str) -> "Any":
    with socket.socket(socket.AF_UNIX) as caller:
        caller.settimeout(settings["read_timeout_s"])
        caller.connect(address)
        return json.loads(caller.recv(CHUNK_BYTES))


def tell_callers(lock: socket.socket, answer: bytes) -> None:
    while True:
        with lock.accept()[0] as caller:
            try:
                caller.sendall(answer)
            except OSError:
                continue


# The connection


class Runner:
    def __init__(self) -> None:
        self.jobs = Jobs()
        self.on_close: "dict[str, Json | None]" = {}
        self.batches: "deque[Json]" = deque()
        self.batch_count = threading.Semaphore(0)
        self.write_lock = threading.Lock()
        self.closing = threading.Event()

    def say(self, kind: str, body: object = None) -> None:
        line = memoryview(f"\n{settings['mark']}{json.dumps([kind, body])}\n".encode())
        with self.write_lock:
            try:
                while line:
                    line = line[os.write(1, line) :]
            except OSError:
                return  # The main thread sees the end of the connection too.

    def beat(self) -> None:
        while not self.closing.wait(settings["heartbeat_s"]):
            self.say("alive")
        while True:  # The controller waits for the clean-up only while it hears from us.
            self.say("alive")
            time.sleep(0.5)

    def work(self) -> None:
        while self.batch_count.acquire():
            try:
                self.handle(self.batches.popleft())
            except Exception as error:
                self.say("failed", repr(error))

    def handle(self, batch: "Json") -> None:
        holder = claim(batch["claim"]) if batch["claim"] else None
        if holder is not None:
            self.say("held", holder)
            return
        self.on_close.update(batch["on_close"])
        files = map_matches(read_text, batch["reads"])
        links = map_matches(real_path, batch["links"])
        outputs = self.jobs.serve(batch["serve"])
        outputs.update(self.jobs.run(batch["run"]))
        if batch["collect_s"] is not None:
            outputs.update(self.jobs.collect(batch["collect_s"]))
        if not self.closing.is_set():
            self.say("reply", {"files": files, "links": links, "outputs": outputs})

    def accept(self, message: "Json") -> None:
        if settings:
            self.batches.append(message)
            self.batch_count.release()
        else:
            settings.update(message)
            signal.alarm(0)  # Set by the loader. From here on, silence is watched.
            spawn(self.beat)
            spawn(self.work)

    def listen(self) -> str:
        """Return why the run is over. This thread only reads, so nothing can keep it from noticing."""
        signalled, wake = os.pipe()
        for signal_number in signal.SIGTERM, signal.SIGHUP, signal.SIGINT:
            signal.signal(signal_number, lambda *_: os.write(wake, b"."))
        partial_line = bytearray()
        while True:
            ready = select.select([0, signalled], [], [], settings.get("silence_s"))[0]
            if ready != [0]:
                return "it was sent a signal" if ready else "the controller fell silent"
            chunk = os.read(0, 16 * CHUNK_BYTES)
            lines = whole_lines(partial_line, chunk)
            if not chunk or b"close" in lines:
                return "the connection closed"
            for line in filter(None, lines):
                self.accept(json.loads(line))

    def close(self, reason: str) -> None:
        self.closing.set()
        farewell = spawn(self.say, "ending", reason)  # In a thread: a frozen controller blocks writes.
        self.jobs.close()
        Jobs().run({key: command for key, command in self.on_close.copy().items() if command})
        farewell.join(POLL_S)


def main() -> None:
    os.environ["PATH"] = os.environ.get("PATH", "/usr/local/bin:/usr/bin:/bin") + ":" + SBIN
    runner = Runner()
    reason = "the connection broke"
    try:
        reason = runner.listen()
    finally:
        if settings:
            runner.close(reason)
        os._exit(0)  # Threads may be stuck in reads.


if __name__ == "__main__":
    main()
