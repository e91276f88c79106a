"""The lab as its tests see it."""

import csv
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_interface
from pathlib import Path
from typing import Any

import yaml

from lab.command import Run, railcheck, railcheck_run
from lab.faults import Faults
from lab.guests import wait_until
from lab.wiring import NODES, PORTS

STAND_IN_DIR = "/opt/nccl-stand-in"
_EPILOG_SWITCH = "/run/lab-epilog"

# The kernel cuts a process's name to 15 characters, hence the short form of reduce_scatter_perf.
_TEST_PROCESSES = r"ib_.*_(bw|lat)|mpirun|orte(d|run)|srun|slurmstepd|.*_perf|reduce_scatter_|python.*"


class Lab(Faults):
    def railcheck(self, *options: str, **overrides: Any) -> Run:
        """`railcheck run` with these options, on `inventory(**overrides)`."""
        return railcheck_run(self.inventory(**overrides), *options)

    def discover(self, folder: Path, *options: str) -> Path:
        """`railcheck discover` on all guests. Gives the draft."""
        login = ("--user=ops", f"--key={self.state}/id_ed25519", f"--known-hosts={self.state}/known_hosts")
        done = railcheck("discover", "node[1-3]", "-o", "site.yaml", *login, *options, cwd=folder)
        assert done.returncode == 0
        return folder / "site.yaml"

    def inventory(self, **overrides: Any) -> Path:
        """Writes an inventory of the guests to a new folder.

        Mappings are merged into the defaults, key by key. `cabling` takes rows, as `cabling()` gives them.
        """
        folder = Path(tempfile.mkdtemp(prefix="inventory-", dir=self.state))
        document = _merged(self._default_inventory(), overrides)
        if isinstance(rows := document.get("cabling"), list):
            document["cabling"] = "cabling.csv"
            with (folder / "cabling.csv").open("w", newline="") as file:
                writer = csv.DictWriter(file, list(rows[0]))
                writer.writeheader()
                writer.writerows(rows)
        path = folder / "inventory.yaml"
        path.write_text(yaml.safe_dump(document, sort_keys=False))
        return path

    def limits(self) -> dict[str, Any]:
        return self._default_inventory()["limits"]

    def cabling(self) -> list[dict[str, str]]:
        return [{"node": p.node, "hca": p.hca, "switch": p.switch, "port": p.port} for p in PORTS.values()]

    def start_slurm(self) -> None:
        """Starts Slurm unless it runs already, with its controller on node1, and waits for idle nodes."""
        self.ssh_all(
            "pgrep -x munged || sudo sh -ec '"
            "install -d -o munge /run/munge; chown -R munge: /etc/munge; runuser -u munge munged'"
        )
        self.ssh(NODES[0], "pgrep -x slurmctld || sudo slurmctld")
        self.ssh_all("pgrep -x slurmd || sudo slurmd")
        self._await_idle_slurm()

    @contextmanager
    def allocation(self, nodes: str, *, user: str) -> Iterator[int]:
        """A Slurm job that holds the nodes and runs nothing. Gives its id."""
        salloc = f"sudo -u {user} salloc --no-shell --exclusive --nodelist='{nodes}' 2>&1"
        job_id = int(self.ssh(NODES[0], salloc).partition("Granted job allocation")[2].split()[0])
        try:
            yield job_id
        finally:
            self.ssh(NODES[0], f"sudo scancel {job_id}")
            self._await_idle_slurm()

    @contextmanager
    def killing_epilog(self) -> Iterator[None]:
        """After each job, Slurm kills all of the user's processes on its nodes, and a second later again."""
        self.ssh_all(f"sudo touch {_EPILOG_SWITCH}")
        try:
            yield
        finally:
            self.ssh_all(f"sudo rm {_EPILOG_SWITCH}")
            self._await_idle_slurm()

    @contextmanager
    def partition_down(self) -> Iterator[None]:
        """Slurm still answers, and starts no job."""
        self.ssh(NODES[0], "sudo scontrol update partition=lab state=down")
        try:
            yield
        finally:
            self.ssh(NODES[0], "sudo scontrol update partition=lab state=up")

    def epilog_kills(self) -> dict[str, int]:
        """By node, how many of railcheck's runners the epilog has killed."""
        return {node: int(count) for node, count in self.ssh_all(f"wc -l <{_EPILOG_SWITCH}").items()}

    def leftover_processes(self) -> list[str]:
        """Every live perftest, launcher, stand-in or Python process, as `node: pid command line`."""
        listings = self.ssh_all(f"pgrep -ax --runstates R,S,D,T '{_TEST_PROCESSES}' || [ $? = 1 ]")
        return [f"{node}: {line}" for node, listing in listings.items() for line in listing.splitlines()]

    def _await_idle_slurm(self) -> None:
        wait_until(
            lambda: self.ssh(NODES[0], "sinfo -h -o '%D %t'", check=False).strip() == f"{len(NODES)} idle",
            "Slurm's nodes to be idle",
        )

    def _default_inventory(self) -> dict[str, Any]:
        ports = [port for port in PORTS.values() if port.node == NODES[0]]
        rails = [
            {"hca": p.hca, "netdev": p.netdev, "subnet": str(ip_interface(p.address).network)} for p in ports
        ]
        return {
            "version": 1,
            "cluster": "lab",
            "transport": "ssh",
            "ssh": {
                "user": "ops",
                "key": f"{self.state}/id_ed25519",
                "known_hosts": f"{self.state}/known_hosts",
            },
            # 2.5 Gb/s is what a Soft-RoCE port reports, not what it carries.
            "fabric": {"link_layer": "ethernet", "rate_gbps": 2.5, "mtu": int(ports[0].mtu), "rails": rails},
            "nodes": [{"name": node} for node in NODES],
            "expect": {"gpus": 0},
            # 12.5 Mb/s, between a healthy port's 40 and a throttled one's 5. The guests share the host's
            # CPUs, so their latency, retransmissions and distance from each other say nothing of a port.
            "limits": {
                "rdma_line_rate_pct": 0.5,
                "rdma_write_latency_us": 200_000,
                "retransmissions": None,
                "fleet_tolerance_pct": None,
            },
            # Larger messages or several queue pairs take longer on this slow link than the ACK timeout,
            # and retransmissions then swamp it. Below 4 s, perftest's results are erratic.
            "rdma": {"queue_pairs": 1, "size_bytes": 16384, "duration_s": 4, "latency_iterations": 50},
        }


def _merged(base: Any, override: Any) -> Any:
    if isinstance(base, dict) and isinstance(override, dict):
        return base | {key: _merged(base.get(key), value) for key, value in override.items()}
    return override
