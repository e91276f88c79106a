"""The commands that load a kernel module and start a service."""

from railcheck.tools import Argv


def modprobe_argv(module: str) -> Argv:
    return ("modprobe", module)


def enable_argv(service: str) -> Argv:
    """Starts it now, and at every boot."""
    return ("systemctl", "enable", "--now", service)
