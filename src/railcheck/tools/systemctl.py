"""systemctl: whether a service runs."""

from railcheck.tools import Argv, Unreadable

_STATES = frozenset({"active", "reloading", "inactive", "failed", "activating", "deactivating", "unknown"})


def state_argv(service: str) -> Argv:
    return ("systemctl", "is-active", service)


def parse_state(text: str) -> str:
    """The exit code is not zero for any state but `active`."""
    state = text.strip().partition("\n")[0]
    if state not in _STATES:
        raise Unreadable(f"systemctl printed no state: {text.strip()[:200]!r}")
    return state
