"""Reaches the guests and their switch without using any of railcheck's code."""

import json
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab.wiring import NODES, Port


class LabError(Exception):
    """The lab itself failed, as opposed to what it tests."""


def run(*argv: str, check: bool = True, timeout_s: float = 120) -> str:
    """Runs a command on the controller, where the switch is too, and returns its standard output."""
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=timeout_s)
    if check and done.returncode:
        raise LabError(f"{' '.join(argv)} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def wait_until(condition: Callable[[], object], what: str, timeout_s: float = 60) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            raise LabError(f"waited {timeout_s} s for {what}")
        time.sleep(0.2)


class Guests:
    def __init__(self, state: Path) -> None:
        self.state = state
        """The folder where `lab/run` keeps this lab's keys, sockets and console logs."""

    def ssh(self, node: str, command: str, *, check: bool = True, timeout_s: float = 120) -> str:
        """Runs a shell command as `ops` and returns its standard output."""
        return run("ssh", "-F", f"{self.state}/ssh_config", node, command, check=check, timeout_s=timeout_s)

    def ssh_all(self, command: str, nodes: Sequence[str] = NODES, timeout_s: float = 120) -> dict[str, str]:
        with ThreadPoolExecutor() as pool:
            outputs = pool.map(lambda node: self.ssh(node, command, timeout_s=timeout_s), nodes)
            return dict(zip(nodes, outputs, strict=True))

    def lldp_neighbours(self, port: Port) -> list[tuple[str, str]]:
        """The (switch, port) pairs that the guest sees on this port."""
        report = json.loads(self.ssh(port.node, f"sudo lldpctl -f json0 {port.netdev}"))
        return [
            (seen["chassis"][0]["name"][0]["value"], seen["port"][0]["id"][0]["value"])
            for seen in report["lldp"][0].get("interface", ())
        ]

    def await_neighbour(self, port: Port, far_end: Port | None = None) -> None:
        """Waits until the guest sees the switch port that is planned for `far_end`; by default its own."""
        planned = far_end or port
        wait_until(
            lambda: self.lldp_neighbours(port) == [(planned.switch, planned.port)],
            f"{port.node} to see {planned.port} on {port.netdev}",
        )

    def set_carrier(self, port: Port, up: bool) -> None:
        """Plugs the cable in or pulls it, through QEMU's monitor, and waits for the HCA to notice."""
        with socket.socket(socket.AF_UNIX) as monitor:
            monitor.settimeout(30)
            monitor.connect(f"{self.state}/{port.node}.qmp")
            replies = map(json.loads, monitor.makefile())
            for name, arguments in ("qmp_capabilities", {}), ("set_link", {"name": port.netdev, "up": up}):
                monitor.sendall(json.dumps({"execute": name, "arguments": arguments}).encode())
                reply = next(reply for reply in replies if "return" in reply or "error" in reply)
                if "error" in reply:
                    raise LabError(f"QEMU refused {name}: {reply['error']}")
        state = f"cat /sys/class/infiniband/{port.hca}/ports/1/state"
        wanted = "ACTIVE" if up else "DOWN"
        wait_until(lambda: wanted in self.ssh(port.node, state), f"{port.node} {port.hca} to be {wanted}")
