"""Holding the node against other runs. The kernel frees an abstract socket when its process ends."""

import os
import time
from contextlib import suppress
from socket import AF_UNIX, MSG_DONTWAIT, SOCK_DGRAM, socket

from railcheck.remote.runner import CHUNK_BYTES, POLL_S, decode, encode, settings, spawn


def claim(text: str) -> "str | None":
    """Hold the node, or return who does."""
    address = "\0" + os.environ.get("RAILCHECK_LOCK", "railcheck")
    until = time.monotonic() + settings["read_timeout_s"]
    while time.monotonic() < until:
        if take(address, text):
            return None
        try:
            run_id, holder = ask_holder(address).split("\n", 1)
        except (OSError, ValueError):
            time.sleep(POLL_S)  # The holder is just leaving.
        else:
            if run_id != settings["run_id"]:
                return holder
            spawn(take_over, address, text)
            return None
    return "a run that does not answer"


def take(address: str, text: str) -> bool:
    lock = socket(AF_UNIX, SOCK_DGRAM)
    try:
        lock.bind(address)
    except OSError:
        lock.close()
        return False
    spawn(tell_callers, lock, encode(f"{settings['run_id']}\n{text}"))
    return True


def take_over(address: str, text: str) -> None:
    """The holder may be the runner of this run's last login, which is still cleaning up."""
    while not take(address, text):
        time.sleep(4 * POLL_S)


def ask_holder(address: str) -> str:
    with socket(AF_UNIX, SOCK_DGRAM) as caller:
        caller.settimeout(settings["read_timeout_s"] / 2)
        caller.bind("")  # The kernel picks a name, to which the holder can answer.
        caller.sendto(b"?", address)
        return decode(caller.recv(CHUNK_BYTES))


def tell_callers(lock: socket, answer: bytes) -> None:
    while True:
        caller = lock.recvfrom(1)[1]
        with suppress(OSError):
            lock.sendto(answer, MSG_DONTWAIT, caller or "")
