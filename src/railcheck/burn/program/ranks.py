"""A node's share of a collective: one process for each GPU, and one that watches them and speaks for all."""

import argparse
import ctypes
import json
import os
import resource
import select
import signal
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from railcheck.burn.program.collectives import COLLECTIVES, Sweep
from railcheck.burn.program.driver import Gpu
from railcheck.burn.program.memory import Memory
from railcheck.burn.program.nccl import Communicator, Nccl
from railcheck.burn.program.output import Stop, say

POLL_S = 0.1
LAST_WORDS_S = 1
"""A rank that is killed makes its neighbours fail, and they may be the first to say so."""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Run this node's ranks of one NCCL collective.")
    parser.add_argument("work", choices=(*COLLECTIVES, "id"), help="`id` prints one for a job, and waits")
    parser.add_argument("--first-bytes", type=int, default=2**20, metavar="N")
    parser.add_argument("--last-bytes", type=int, default=2**30, metavar="N")
    parser.add_argument("--gpus", type=int, default=1, metavar="N", help="of this node")
    parser.add_argument("--nodes", type=int, default=1, metavar="N")
    parser.add_argument("--place", type=int, default=0, metavar="N", help="of this node among them")
    parser.add_argument("--id", metavar="HEX", help="needed with several nodes")
    parser.add_argument("--library", action="append", default=[], metavar="PATH", help="NCCL, or its folder")
    parser.add_argument("--patience", type=int, default=200, metavar="S", help="for joining, and each size")
    parser.add_argument("--deadline", type=int, default=600, metavar="S", help="when all is ended")
    return parser.parse_args()


def hold_id(options: argparse.Namespace) -> None:
    say("id", id=Nccl(options.library).new_id())
    time.sleep(options.deadline)


def run_rank(options: argparse.Namespace, number: int, ptx: str) -> None:
    nccl, ranks = Nccl(options.library), options.gpus * options.nodes
    gpu = Gpu(",".join(map(str, range(options.gpus))), number)
    memory = Memory(gpu, ptx, most_comparisons=ranks)
    say("joining", nccl=nccl.version, library=nccl.path)
    communicator = Communicator(nccl, gpu, options.id, options.place * options.gpus + number, ranks)
    say("joined", ranks=communicator.ranks)
    Sweep(gpu, memory, communicator, options.work).run(options.first_bytes, options.last_bytes)
    communicator.close()
    say("end")


class Child:
    """It is forked before any library of the GPU is loaded, and tells its events through a pipe."""

    def __init__(self, deadline_s: int, work: "Callable[..., None]", *arguments: object) -> None:
        self.events: "list[dict[str, Any]]" = []
        self.status: "int | None" = None
        self._partial_line = b""
        self._pipe, theirs = os.pipe()
        self._pid = os.fork()
        if not self._pid:
            signal.alarm(deadline_s)
            sys.stdout = os.fdopen(theirs, "w")
            os.dup2(2, 1)  # NCCL may log there.
            self._live(work, arguments)
        os.close(theirs)

    def fileno(self) -> int:
        return self._pipe

    def listen(self) -> None:
        chunk = os.read(self._pipe, 65536)
        *lines, self._partial_line = (self._partial_line + chunk).split(b"\n")
        self.events += [json.loads(line.decode()) for line in lines]
        if not chunk:
            self.status = os.waitpid(self._pid, 0)[1]

    def failure(self) -> "dict[str, Any] | None":
        if self.events and self.events[-1]["event"] in ("stopped", "end"):
            return self.events[-1] if self.events[-1]["event"] == "stopped" else None
        if self.status is None:
            return None
        how = f"signal {os.WTERMSIG(self.status)}" if os.WIFSIGNALED(self.status) else "an error"
        return {"event": "stopped", "kind": "died", "message": f"was ended by {how}", "code": 0}

    def kill(self) -> None:
        if self.status is None:
            os.kill(self._pid, signal.SIGKILL)

    @staticmethod
    def _live(work: "Callable[..., None]", arguments: "tuple[object, ...]") -> None:
        try:
            work(*arguments)
        except Stop as stop:
            say("stopped", kind=stop.kind, message=str(stop), code=stop.code)
        except Exception:
            traceback.print_exc()
        finally:  # Without NCCL's own clean-up, which would wait for peers that have gone.
            ctypes.CDLL(None).fflush(None)
            os._exit(0)


def listen(children: "list[Child]", seconds: float) -> None:
    for child in select.select([each for each in children if each.status is None], [], [], seconds)[0]:
        child.listen()


def together(events: "list[dict[str, Any]]") -> "dict[str, Any]":
    """The same step of each rank. As in nccl-tests, the slowest one's time counts."""
    if events[0]["event"] != "row":
        return events[0]
    seconds, wrong = max(each["seconds"] for each in events), sum(each["wrong"] for each in events)
    return {**events[0], "seconds": seconds, "wrong": wrong}


def watch(ranks: "list[Child]", patience_s: float, deadline_s: float) -> "list[dict[str, Any]]":
    """Passes on each step once all ranks have taken it. Returns the failures, each with its GPU."""
    began = progressed = time.monotonic()
    step = 0
    while not any(rank.failure() for rank in ranks):
        if all(len(rank.events) > step for rank in ranks):
            event = dict(together([rank.events[step] for rank in ranks]))
            name = event.pop("event")
            say(name, **event)
            if name == "end":
                return []
            step, progressed = step + 1, time.monotonic()
        elif time.monotonic() > min(progressed + patience_s, began + deadline_s):
            return stalled(ranks, step, time.monotonic() - progressed)
        else:
            listen(ranks, POLL_S)
    until = time.monotonic() + LAST_WORDS_S
    while time.monotonic() < until:
        listen(ranks, POLL_S)
    return [{**failure, "gpu": gpu} for gpu, failure in enumerate(map(Child.failure, ranks)) if failure]


def stalled(ranks: "list[Child]", step: int, seconds: float) -> "list[dict[str, Any]]":
    kind, what = {0: ("absent", "did not come to join"), 1: ("waiting", "waited for the others to join")}.get(
        step, ("stalled", "made no progress")
    )
    late = (gpu for gpu, rank in enumerate(ranks) if len(rank.events) <= step)
    return [{"kind": kind, "message": f"{what} for {seconds:.0f} s", "code": 0, "gpu": gpu} for gpu in late]


def run_node(options: argparse.Namespace, ptx: str, children: "list[Child]") -> "list[dict[str, Any]]":
    """Returns the failures."""
    if not options.id:
        children.append(Child(options.deadline, hold_id, options))
        while not children[0].events and children[0].status is None:
            listen(children, POLL_S)
        failure = children[0].failure()
        if failure:
            return [failure]
        options.id = children[0].events[0]["id"]
    if options.work == "id":
        say("id", id=options.id)
        time.sleep(options.deadline)
        return []
    say("start", collective=options.work, gpus=options.gpus, place=options.place)
    ranks = [Child(options.deadline + 5, run_rank, options, gpu, ptx) for gpu in range(options.gpus)]
    children += ranks
    return watch(ranks, options.patience, options.deadline)


def main(ptx: "dict[str, str]") -> None:
    options = parse_arguments()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    children: "list[Child]" = []
    try:
        failures = run_node(options, ptx["memory"], children)
    finally:
        for child in children:
            child.kill()
    for failure in failures:
        say("stopped", **{key: value for key, value in failure.items() if key != "event"})
    with suppress(ChildProcessError):  # A GPU is free only once its process has gone.
        while True:
            os.wait()
    sys.exit(bool(failures))
