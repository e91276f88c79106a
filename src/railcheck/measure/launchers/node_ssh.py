"""Whether a job's first node can log in to its others, as mpirun will. Our own logins do not show that."""

from collections import defaultdict
from collections.abc import Sequence

from railcheck.inventory.model import Inventory
from railcheck.inventory.ranges import fold
from railcheck.judge.benchmark import Job
from railcheck.measure.launchers.common import GRACE_S, at_most, last_words, missing_on_node
from railcheck.measure.launchers.job import Launched
from railcheck.remote.protocol import Batch, Cluster, Command, Lost, Output
from railcheck.tools import mpirun, slurm

LOGINS_AT_ONCE = 32
"""From one node."""


def ssh_options(inventory: Inventory, job: Job) -> tuple[str, ...]:
    given = mpirun.given_settings(inventory.document.nccl.launcher_args)
    if "plm_rsh_args" in given:
        return tuple(given["plm_rsh_args"].split())
    ssh = inventory.document.ssh
    others = [inventory.nodes[name] for name in job.nodes[1:]]
    users = {node.user or ssh.user for node in others}
    ports = {node.ssh_port or ssh.port for node in others}
    # mpirun has one set of options for all nodes. What differs is left to the first node's ssh_config.
    return mpirun.ssh_options(
        user=users.pop() if len(users) == 1 else None,
        port=ports.pop() if len(ports) == 1 else None,
        accept_new_host_keys=ssh.accept_new_host_keys,
        connect_timeout_s=ssh.connect_timeout_s,
    )


class NodeSsh:
    def __init__(self, inventory: Inventory, cluster: Cluster) -> None:
        self._inventory = inventory
        self._cluster = cluster
        self._probes: dict[tuple[str, tuple[str, ...]], Output] = {}
        """By first node and command line, so that each login is tried once a run."""

    def refusals(self, jobs: Sequence[Job]) -> list[Launched | None]:
        """For each job, why it cannot start, or None."""
        wanted = [self._probe_argvs(job) for job in jobs]
        # The empty batches show which nodes are lost: those are not SSH set-up faults.
        batches = {node: Batch() for job in jobs for node in job.nodes}
        for job, argvs in zip(jobs, wanted, strict=True):
            batches[job.nodes[0]] = self._batch(job.nodes[0], argvs)
        lost: dict[str, Lost] = {}
        for node, reply in self._cluster.exchange(batches).items():
            if isinstance(reply, Lost):
                lost[node] = reply
            else:
                for other, command in batches[node].run.items():
                    self._probes[node, command.argv] = reply.outputs[other]
        return [self._refusal(job, argvs, lost) for job, argvs in zip(jobs, wanted, strict=True)]

    def _probe_argvs(self, job: Job) -> dict[str, tuple[str, ...]]:
        if "plm_rsh_agent" in mpirun.given_settings(self._inventory.document.nccl.launcher_args):
            return {}  # The site starts its daemons with a program of its own.
        options = ssh_options(self._inventory, job)
        nodes = self._inventory.nodes
        return {name: mpirun.ssh_probe_argv(nodes[name].address, options) for name in job.nodes[1:]}

    def _batch(self, head: str, argvs: dict[str, tuple[str, ...]]) -> Batch:
        timeout_s = self._inventory.document.ssh.connect_timeout_s + GRACE_S
        untried = {
            name: Command(argv, timeout_s) for name, argv in argvs.items() if (head, argv) not in self._probes
        }
        return Batch(run=at_most(LOGINS_AT_ONCE, untried))

    def _refusal(self, job: Job, argvs: dict[str, tuple[str, ...]], lost: dict[str, Lost]) -> Launched | None:
        if gone := {node: lost[node] for node in job.nodes if node in lost}:
            return Launched(lost=gone)
        head = job.nodes[0]
        failed = {name: out for name, argv in argvs.items() if not (out := self._probes[head, argv]).ok}
        if not failed:
            return None
        by_reason = defaultdict(list)
        for name, output in failed.items():
            reason = slurm.login_refusal(output.stderr) or last_words(output)
            by_reason[reason.replace(self._inventory.nodes[name].address, "NODE")].append(name)
        reasons = "; ".join(f"{fold(names)} ({reason})" for reason, names in by_reason.items())
        return Launched(
            outputs={f"ssh:{name}": (head, output) for name, output in failed.items()},
            launch_error=missing_on_node("ssh", next(iter(failed.values())))
            or ("launcher-ssh", f"mpirun needs SSH without a prompt from {head} to {reasons}"),
        )
