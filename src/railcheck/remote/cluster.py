"""The Cluster protocol for real nodes."""

import resource
import sys
import threading
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import wait

from railcheck.remote.pipes import LocalTransport
from railcheck.remote.protocol import CONTROLLER, Batch, Lost, Reply
from railcheck.remote.session import CLOSED, Session
from railcheck.remote.settings import Periods, Target
from railcheck.remote.transport import LostError, Transport

SPARE_FILES = 160
"""For logins under way, evidence and reports."""
MANY_NODES = 128
SWITCH_INTERVAL_S = 0.1
"""Each thread that waits for the GIL wakes once an interval. With thousands, the default 5 ms stalls all."""


class RemoteCluster:
    """Connects to a node when it is first sent a batch. A node that is lost stays lost."""

    def __init__(
        self,
        targets: Sequence[Target],
        transport: Transport,
        *,
        run_id: str,
        path: Sequence[str] = (),
        periods: Periods | None = None,
    ) -> None:
        self._transport = transport
        self._routes = {target.name: (target, transport) for target in targets}
        self._routes[CONTROLLER] = Target(CONTROLLER, "localhost"), LocalTransport()
        self._run_id = run_id
        self._path = tuple(path)
        self._periods = periods or Periods()
        self._lock = threading.Lock()
        self._sessions: dict[str, Session] = {}
        self._closed = False

    def exchange(self, batches: Mapping[str, Batch]) -> dict[str, Reply | Lost]:
        self._connect(batches)
        futures = {name: self._sessions[name].submit(batch) for name, batch in batches.items()}
        # In steps, because Ctrl-C does not wake this thread if the kernel hands it to another.
        while wait(futures.values(), timeout=1).not_done:
            pass
        return {name: future.result() for name, future in futures.items()}

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for session in self._sessions.values():
            session.end()
        for session in self._sessions.values():
            session.join()
        self._transport.close()

    def _connect(self, names: Collection[str]) -> None:
        with self._lock:
            new = {
                name: Session(*self._routes[name], self._run_id, self._path, self._periods)
                for name in names
                if name not in self._sessions
            }
            self._sessions.update(new)
            if len(self._sessions) > MANY_NODES:
                sys.setswitchinterval(SWITCH_INTERVAL_S)
            obstacle = self._obstacle() if new else None
            for session in new.values():
                if obstacle:
                    session.end(obstacle)
                else:
                    session.start()

    def _obstacle(self) -> Lost | None:
        if self._closed:
            return CLOSED
        try:
            _allow_open_files(len(self._sessions) * self._transport.files_per_node)
        except LostError as error:
            return error.lost
        return None


def _allow_open_files(for_connections: int) -> None:
    needed = for_connections + SPARE_FILES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= needed:
        return
    if hard != resource.RLIM_INFINITY and hard < needed:
        raise LostError(
            "node-unreachable",
            f"The controller's hard limit of {hard} open files (`ulimit -Hn`) is too low for this many "
            f"nodes; raise it to {needed} or more.",
        )
    resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
