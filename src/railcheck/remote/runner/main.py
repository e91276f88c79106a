"""The runner's threads. Standard input brings the settings, then batches (see protocol.py) and heartbeats."""

import os
import select
import time

from railcheck.remote.runner.basics import (
    CHUNK_BYTES,
    POLL_S,
    TYPE_CHECKING,
    Latch,
    decode,
    settings,
    signal,
    spawn,
)
from railcheck.remote.runner.claim import claim
from railcheck.remote.runner.files import map_matches, read_text, real_path
from railcheck.remote.runner.jobs import Jobs
from railcheck.remote.runner.loop import Loop
from railcheck.remote.runner.messages import SIGNALLED, say, whole_messages
from railcheck.remote.runner.programs import mark_blocked

if TYPE_CHECKING:
    from railcheck.remote.runner.basics import Json
    from railcheck.remote.runner.job import Job
    from railcheck.remote.runner.loop import Task

SBIN = "/usr/local/sbin:/usr/sbin:/sbin"
BOOT_ID = "/proc/sys/kernel/random/boot_id"
FORWARD_EVERY_S = 0.25


class Runner:
    def __init__(self) -> None:
        self.loop = Loop()
        self.jobs = Jobs(self.loop)
        self.on_close: "dict[str, Json | None]" = {}
        self.batches: "list[Json]" = []
        self.batch_tokens, self.add_batch_token = os.pipe()
        self.closing = Latch()

    def beat(self) -> None:
        while not self.closing.wait(settings["heartbeat_s"]):
            say("alive")
        while True:  # The controller waits for the clean-up only while it hears from us.
            say("alive")
            time.sleep(0.5)

    def work(self) -> None:
        say("boot", map_matches(read_text, [BOOT_ID]).get(BOOT_ID, ""))
        while os.read(self.batch_tokens, 1):
            try:
                self.handle(self.batches.pop(0))
            except Exception as error:
                say("failed", repr(error))

    def handle(self, batch: "Json") -> None:
        holder = claim(batch["claim"]) if batch["claim"] else None
        if holder is not None:
            say("held", holder)
            return
        self.on_close.update(batch["on_close"])
        files = map_matches(read_text, batch["reads"])
        links = map_matches(real_path, batch["links"])
        mark_blocked([*batch["serve"].values(), *batch["run"].values()])
        outputs = self.loop.finish(self.run_commands(batch))
        if not self.closing.is_set:
            say("reply", {"files": files, "links": links, "outputs": outputs})
        for key, job in self.jobs.servers:
            if key in batch["serve"] and job.command["resumes"]:
                spawn(forward, key, job)

    def run_commands(self, batch: "Json") -> "Task":
        outputs = yield from self.jobs.serve(batch["serve"])
        outputs.update((yield from self.jobs.run(batch["run"])))
        if batch["collect_s"] is not None:
            outputs.update((yield from self.jobs.collect(batch["collect_s"])))
        return outputs

    def accept(self, message: "Json") -> None:
        if settings:
            self.batches.append(message)
            os.write(self.add_batch_token, b".")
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
        received = bytearray()
        while True:
            ready = select.select([0, signalled], [], [], settings.get("silence_s"))[0]
            if ready != [0]:
                return SIGNALLED if ready else "the controller fell silent"
            chunk = os.read(0, 16 * CHUNK_BYTES)
            received += chunk
            messages = whole_messages(received)
            if not chunk or "close" in messages:
                return "the connection closed"
            for message in filter(None, messages):
                self.accept(message)

    def close(self, reason: str) -> None:
        self.closing.set()
        said = Latch()
        spawn(say_farewell, reason, said)  # In a thread: a frozen controller blocks writes.
        try:
            self.loop.finish(self.jobs.close())
        except Exception:
            self.jobs.kill()
        clean_up = {key: command for key, command in self.on_close.copy().items() if command}
        if clean_up:
            mark_blocked(clean_up.values())
            loop = Loop()  # The first may have failed.
            loop.finish(Jobs(loop).run(clean_up))
        said.wait(POLL_S)


def forward(key: str, job: "Job") -> None:
    """Send a server's lines as they come, since the runner may be killed before it is collected."""
    sent = 0
    while not job.ended:
        time.sleep(FORWARD_EVERY_S)
        end = job.stdout.kept.rfind(b"\n") + 1
        if end > sent and not job.problem:
            say("printed", [key, decode(job.stdout.kept[sent:end])])
            sent = end


def say_farewell(reason: str, said: Latch) -> None:
    say("ending", reason)
    said.set()


def main() -> None:
    os.environ["PATH"] = os.environ.get("PATH", "/usr/local/bin:/usr/bin:/bin") + ":" + SBIN
    os.environ["LC_ALL"] = "C"
    runner = Runner()
    reason = "the connection broke"
    try:
        reason = runner.listen()
    finally:
        if settings:
            runner.close(reason)
        os._exit(0)  # Threads may be stuck in reads.
