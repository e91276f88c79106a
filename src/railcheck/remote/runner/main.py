"""The runner's life. Standard input brings batches (see protocol.py) and heartbeats, as lines of JSON."""

import json
import os
import queue
import select
import signal
import threading
import time

from railcheck.remote.runner import (
    CHUNK_BYTES,
    INPUT_CLOSED,
    POLL_S,
    SIGNALLED,
    Json,
    decode,
    say,
    settings,
    spawn,
)
from railcheck.remote.runner.claim import claim
from railcheck.remote.runner.commands import Commands, Execution
from railcheck.remote.runner.files import map_matches, read_text, real_path

SBIN = "/usr/local/sbin:/usr/sbin:/sbin"
BOOT_ID = "/proc/sys/kernel/random/boot_id"
FORWARD_EVERY_S = 0.25


class Runner:
    def __init__(self) -> None:
        self.commands = Commands()
        self.on_close: Json = {}
        self.batches: "queue.Queue[Json]" = queue.Queue()
        self.closing = threading.Event()

    def run(self) -> str:
        """Return why the run is over. This thread only reads, so nothing can keep it from noticing."""
        signalled, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wake)
        for number in signal.SIGTERM, signal.SIGHUP, signal.SIGINT:
            signal.signal(number, lambda *_: None)
        spawn(self.beat)
        spawn(self.work)
        partial_line = b""
        while True:
            ready = select.select([0, signalled], [], [], settings["silence_s"])[0]
            if ready != [0]:
                return SIGNALLED if ready else "the controller fell silent"
            chunk = os.read(0, 16 * CHUNK_BYTES)
            *lines, partial_line = (partial_line + chunk).split(b"\n")
            messages = [json.loads(line) for line in lines]
            if not chunk or "close" in messages:
                return INPUT_CLOSED
            for batch, inputs in filter(None, messages):
                for kind in "on_close", "serve", "leave", "run":
                    for command in filter(None, batch[kind].values()):
                        command["stdin"] = inputs[command["stdin"]]
                self.batches.put(batch)

    def beat(self) -> None:
        while not self.closing.wait(settings["heartbeat_s"]):
            say("alive")
        while True:  # The controller waits for the clean-up only while it hears from us.
            say("alive")
            time.sleep(0.5)

    def work(self) -> None:
        say("boot", map_matches(read_text, [BOOT_ID]).get(BOOT_ID, ""))
        while True:
            self.handle(self.batches.get())

    def handle(self, batch: Json) -> None:
        holder = claim(batch["claim"]) if batch["claim"] else None
        if holder is not None:
            say("held", holder)
            return
        self.on_close.update(batch["on_close"])
        files = map_matches(read_text, batch["reads"])
        links = map_matches(real_path, batch["links"])
        outputs = self.commands.serve(batch["serve"])
        greetings = {key: each.greeting() for key, each in self.commands.servers if each.command["greets"]}
        self.commands.leave(batch["leave"])
        outputs.update(self.commands.run(batch["run"]))
        if batch["collect_s"] is not None:
            outputs.update(self.commands.collect(batch["collect_s"]))
        if batch["join"]:
            outputs.update(self.commands.join())
        if not self.closing.is_set():
            say("reply", {"files": files, "links": links, "outputs": outputs, "greetings": greetings})
        for key, server in self.commands.servers:
            if key in batch["serve"] and server.command["resumes"]:
                spawn(forward, key, server)

    def close(self, reason: str) -> None:
        self.closing.set()
        try:
            farewell = spawn(say, "ending", reason)  # In a thread: a frozen controller blocks writes.
        finally:
            self.commands.close()
        Commands().run({key: command for key, command in self.on_close.copy().items() if command})
        farewell.join(POLL_S)


def forward(key: str, server: Execution) -> None:
    """Send a server's lines as they come, since the runner may be killed before it is collected."""
    sent = 0
    while not server.ended.is_set():
        time.sleep(FORWARD_EVERY_S)
        end = server.stdout.kept.rfind(b"\n") + 1
        if end > sent and not server.problem:
            say("printed", [key, decode(server.stdout.kept[sent:end])])
            sent = end


def main(given: Json) -> None:
    settings.update(given)
    os.environ["PATH"] = os.environ.get("PATH", "/usr/local/bin:/usr/bin:/bin") + ":" + SBIN
    os.environ["LC_ALL"] = "C"
    runner = Runner()
    reason = "the connection broke"
    try:
        reason = runner.run()
    finally:
        runner.close(reason)
        os._exit(0)  # Threads may be stuck in reads or writes.
