"""The commands of a batch: at once, in queues, repeated, or left running as servers."""

import time

from railcheck.remote.runner.basics import POLL_S, TYPE_CHECKING
from railcheck.remote.runner.job import Job
from railcheck.remote.runner.loop import sleep, together
from railcheck.remote.runner.processes import listeners, send_signal

if TYPE_CHECKING:
    from collections.abc import Callable

    from railcheck.remote.runner.basics import Json
    from railcheck.remote.runner.loop import Loop, Task


class Jobs:
    """Jobs that are ended together. The tasks of `run`, `serve` and `collect` return outputs by key."""

    def __init__(self, loop: "Loop") -> None:
        self.loop = loop
        self.running: "set[Job]" = set()
        self.servers: "list[tuple[str, Job]]" = []
        self.closed = False

    def see_through(self, job: Job) -> "Task":
        if self.closed:
            job.stop()
        self.running.add(job)
        yield from job.run(self.loop)
        self.running.remove(job)

    def run(self, commands: "dict[str, Json]") -> "Task":
        outputs: "dict[str, Json]" = {}
        once = [key for key, command in commands.items() if command["every_s"] is None]

        def in_order(keys: "list[str]") -> "Task":
            for key in keys:
                job = Job(commands[key])
                yield from self.see_through(job)
                outputs[key] = job.output()

        def repeatedly(key: str) -> "Task":
            outputs[key] = yield from self.repeat(commands[key], lambda: all(k in outputs for k in once))

        queues: "dict[object, list[str]]" = {}
        for number, key in enumerate(once):
            queues.setdefault(commands[key]["queue"] or number, []).append(key)
        repeated = [key for key in commands if key not in once]
        yield from together([*map(in_order, queues.values()), *map(repeatedly, repeated)])
        return {key: outputs[key] for key in commands}

    def repeat(self, command: "Json", enough: "Callable[[], bool]") -> "Task":
        first = job = Job(command)
        exit_code = None
        while True:
            yield from self.see_through(job)
            exit_code = exit_code or job.exit_code
            due = job.began + command["every_s"]
            while not (job.problem or enough()) and time.monotonic() < due:
                yield due - time.monotonic()
            if job.problem or enough():
                break
            job = Job(command, (first.stdout, first.stderr))
        job.exit_code = exit_code
        job.started, job.duration_s = first.started, job.began + job.duration_s - first.began
        return job.output()

    def serve(self, commands: "dict[str, Json]") -> "Task":
        """Readiness is read from /proc, since a probe would use up perftest's only connection."""
        taken = set(listeners()) if commands else set()
        starting = {key: Job(command) for key, command in commands.items()}
        for job in starting.values():
            if job.command["listens_on"] in taken:
                job.stop("port-in-use")
            self.loop.start(self.see_through(job))
        failed = {}
        nap_s = 0.005
        while starting:
            yield from sleep(nap_s)
            nap_s = min(1.5 * nap_s, POLL_S)
            ports = listeners()
            for key, job in list(starting.items()):
                if job.listens(ports):
                    self.servers.append((key, starting.pop(key)))
                elif job.ended:
                    failed[key] = starting.pop(key).output()
        return failed

    def collect(self, wait_s: float) -> "Task":
        servers, self.servers = self.servers, []
        until = time.monotonic() + wait_s
        while time.monotonic() < until and not all(job.ended for _, job in servers):
            yield until - time.monotonic()
        yield from stop_all([job for _, job in servers])
        return {key: job.output() for key, job in servers}

    def close(self) -> "Task":
        self.closed = True
        yield from stop_all(list(self.running))

    def kill(self) -> None:
        """The last resort, from another thread, when the loop has failed."""
        self.closed = True
        for job in self.running.copy():
            send_signal(job.family.members() if job.family else [], "KILL")


def stop_all(jobs: "list[Job]") -> "Task":
    for job in jobs:
        job.stop()
    yield 0
    while not all(job.ended for job in jobs):
        yield POLL_S
