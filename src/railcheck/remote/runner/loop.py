"""One thread that watches every process. A thread for each would cost more than most commands do.

A task is a generator. It yields the longest that it may be left alone, and is resumed sooner whenever
anything happens. asyncio would serve, but importing it takes longer than gathering a node's facts.
"""

import os
import select
import time

from railcheck.remote.runner.basics import CHUNK_BYTES, POLL_S, TYPE_CHECKING, Latch, spawn

if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from typing import Any

    Task = Generator[float, None, Any]


def sleep(seconds: float) -> "Task":
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        yield until - time.monotonic()


def advance(tasks: "list[Task]") -> float:
    """Resume each task once and drop those that end. Return how long the rest can wait."""
    waits = [(task, next(task, None)) for task in tasks]
    tasks[:] = [task for task, wait_s in waits if wait_s is not None]
    return max(0, min([POLL_S, *(wait_s for _, wait_s in waits if wait_s is not None)]))


def together(tasks: "list[Task]") -> "Task":
    wait_s = advance(tasks)
    while tasks:
        yield wait_s
        wait_s = advance(tasks)


class Loop:
    def __init__(self) -> None:
        self.poller = select.poll()
        self.handlers: "dict[int, Callable[[int], object]]" = {}
        self.arrivals: "list[Task]" = []
        self.failure: "Exception | None" = None
        woken, self.wake = os.pipe()
        self.watch(woken, select.POLLIN, lambda _: os.read(woken, CHUNK_BYTES))
        spawn(self.turn_for_ever)

    def watch(self, descriptor: int, events: int, handler: "Callable[[int], object]") -> None:
        self.handlers[descriptor] = handler
        self.poller.register(descriptor, events)

    def forget(self, descriptor: int) -> None:
        self.poller.unregister(descriptor)
        del self.handlers[descriptor]

    def start(self, task: "Task") -> None:
        self.arrivals.append(task)
        os.write(self.wake, b".")

    def finish(self, task: "Task") -> "Any":
        """Wait, in another thread, for the task's result. Raises what has ended the loop, if anything."""
        results = []
        done = Latch()

        def keep_result() -> "Task":
            results.append((yield from task))
            done.set()

        self.start(keep_result())
        while not done.wait(1):
            if self.failure:
                raise self.failure
        return results[0]

    def turn_for_ever(self) -> None:
        tasks: "list[Task]" = []
        try:
            while True:
                while self.arrivals:
                    tasks.append(self.arrivals.pop(0))
                wait_s = advance(tasks)
                for descriptor, _ in self.poller.poll(wait_s * 1000 if tasks else None):
                    self.handlers[descriptor](descriptor)
        except Exception as error:
            self.failure = error
