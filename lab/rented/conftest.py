import os
import shlex
import signal
import subprocess
import time

import pytest

from lab.command import RAILCHECK
from lab.guests import wait_until

TENANTS = ("node1", "node2")
IMAGE = "localhost/tools:1"
DISK = "/mnt"


@pytest.fixture(scope="session")
def on_tenants(lab):
    """Runs a script as root on both, once they have the disk and have lost perftest."""
    if not os.environ.get("RAILCHECK_LAB_DISK"):
        pytest.exit("these tests need their own disk: run `make lab-rented`", pytest.ExitCode.USAGE_ERROR)

    def run(script):
        return lab.ssh_all(f"sudo sh -ec {shlex.quote(script)}", TENANTS, timeout_s=900)

    run(f"mount -r /dev/vdc {DISK}; mount -t cgroup2 cgroup2 /sys/fs/cgroup; rm /usr/bin/ib_*")
    return run


@pytest.fixture
def kill_under_load(lab):
    """Ends the controller with SIGKILL while perftest runs, and gives the seconds until no load is left."""

    def loads():
        return [line for line in lab.leftover_processes() if "ib_write_bw" in line and " -D " in line]

    def kill(inventory):
        argv = [RAILCHECK, "run", inventory, "-k", "test_bandwidth and test_write"]
        with subprocess.Popen(argv, cwd=inventory.parent, stdout=subprocess.DEVNULL) as controller:
            try:
                wait_until(lambda: len({line.split(":")[0] for line in loads()}) == 2, "the load", 600)
            finally:
                controller.send_signal(signal.SIGKILL)
        began = time.monotonic()
        wait_until(lambda: not lab.leftover_processes(), "the load to end", 120)
        print(f"Nothing was left after {time.monotonic() - began:.1f} s")
        return time.monotonic() - began

    return kill
