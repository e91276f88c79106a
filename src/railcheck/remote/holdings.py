"""What a run has on a node between batches, and so must set up again after a new login."""

from dataclasses import dataclass, field, replace

from railcheck.remote.protocol import Batch, Command, Output, Reply

INTERRUPTED = "railcheck: the login was ended, and this command with it\n"


@dataclass(slots=True)
class _Server:
    command: Command
    printed: list[str] = field(default_factory=list)
    """Whole lines, under this login."""
    earlier: str = ""
    interruptions: int = 0
    failure: Output | None = None
    """It did not start again."""

    def whole(self, last: Output) -> Output:
        stderr = INTERRUPTED * self.interruptions + last.stderr
        return replace(last, stdout=self.earlier + last.stdout, stderr=stderr)


class Holdings:
    def __init__(self) -> None:
        self._claim = ""
        self._on_close: dict[str, Command | None] = {}
        self._servers: dict[str, _Server] = {}

    @property
    def can_be_restored(self) -> bool:
        return all(server.command.resumes for server in self._servers.values())

    def note_printed(self, key: str, lines: str) -> None:
        if key in self._servers:
            self._servers[key].printed.append(lines)

    def note_reply(self, batch: Batch, reply: Reply) -> None:
        """Adds to a collected server's output what it printed under earlier logins."""
        self._claim = batch.claim or self._claim
        self._on_close.update(batch.on_close)
        self._servers |= {key: _Server(each) for key, each in batch.serve.items() if key not in reply.outputs}
        if batch.collect_s is not None:
            for key, server in self._servers.items():
                if last := reply.outputs.get(key) or server.failure:
                    reply.outputs[key] = server.whole(last)
            self._servers.clear()

    def restoring_batch(self) -> Batch:
        for server in self._servers.values():
            server.earlier += "".join(server.printed)
            server.printed.clear()
        serve = {key: server.command for key, server in self._servers.items()}
        return Batch(claim=self._claim, on_close=dict(self._on_close), serve=serve)

    def note_restored(self, reply: Reply) -> None:
        for key, server in self._servers.items():
            server.interruptions += 1
            server.failure = reply.outputs.get(key)
