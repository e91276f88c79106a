"""`--idle`: which nodes are free, and holding them while they are tested."""

import math
from collections.abc import Collection, Sequence

from railcheck.inventory.model import Inventory
from railcheck.judge import blockers
from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import Fleet, keys
from railcheck.judge.records import NodeRecord
from railcheck.measure import gathering
from railcheck.measure.launchers.common import login_node
from railcheck.remote.protocol import Batch, Cluster, Command, Lost, Output
from railcheck.tools import Unreadable, sinfo, slurm

_ASKING_S = 60
_HOLD_MINUTES = 120
"""Beyond any soak. The allocation is given back when the run ends, or its controller dies."""


class IdleNodes:
    def __init__(self, cluster: Cluster, inventory: Inventory) -> None:
        self._cluster, self._inventory = cluster, inventory
        self._login = login_node(inventory.document.nccl)
        self._uses_slurm = not inventory.document.node_pods
        self._partitions: dict[str, set[str]] = {}
        self.job_id: int | None = None
        """Of the Slurm allocation that holds them."""

    @property
    def are_held(self) -> bool:
        """railcheck's own pods claim the GPUs."""
        return self.job_id is not None or not self._uses_slurm

    def find_and_hold(self, names: Sequence[str], soak_s: int) -> dict[str, str]:
        """Why each of the others is left alone."""
        busy = self._busy(names, self._ask_slurm()) if self._uses_slurm else {}
        busy |= self._in_use([name for name in names if name not in busy])
        if self._uses_slurm and (free := [name for name in names if name not in busy]):
            self._hold(free, soak_s)
        return busy

    def taken(self, names: Collection[str]) -> dict[str, NodeRecord]:
        """Of nodes that are not held: those that are free no more, each with a record that says so."""
        if self.are_held:
            return {}
        answer = self._ask_slurm()
        busy = self._busy(names, answer)
        return {
            name: NodeRecord(outputs={keys.TAKEN: Output(sinfo.ARGV, 0, why)}) for name, why in busy.items()
        }

    def _ask_slurm(self) -> Output:
        return self._run(sinfo.ARGV)

    def _busy(self, names: Collection[str], answer: Output) -> dict[str, str]:
        try:
            members = sinfo.parse(answer.stdout) if answer.ok else None
        except Unreadable:
            members = None
        if members is None:
            said = answer.problem or answer.text.strip().rpartition("\n")[2][:120]
            return dict.fromkeys(names, f"the scheduler could not be asked (sinfo: {said})")
        states = {member.node: member.state for member in members}
        for member in members:
            if member.takes_jobs:
                self._partitions.setdefault(member.partition, set()).add(member.node)
        return {
            name: f"Slurm has it as {states[name]}" if name in states else "Slurm has no node of this name"
            for name in names
            if states.get(name) != "idle"
        }

    def _in_use(self, names: Sequence[str]) -> dict[str, str]:
        """By what no scheduler started, or by another pod. A node that does not answer is a finding."""
        busy = {}
        records = (
            gathering.read_facts(self._cluster, self._inventory, dict.fromkeys(names, "")) if names else {}
        )
        for node in Fleet(self._inventory, records).nodes:
            try:
                blockers.require_free(node, None)
            except NotChecked as refusal:
                busy[node.name] = str(refusal).removeprefix(blockers.NOT_LOADED)
        if not self._uses_slurm:  # Without its pod, nothing is known of a node or holds it.
            busy |= {name: record.lost.message for name, record in records.items() if record.lost}
        return busy

    def _hold(self, names: Sequence[str], soak_s: int) -> None:
        site = self._inventory.document.nccl.slurm
        whole = (partition for partition, nodes in self._partitions.items() if nodes.issuperset(names))
        allocation = slurm.NewAllocation(site.partition or next(whole, None), site.account, site.reservation)
        # Only srun's steps need the GPUs from Slurm.
        needs_gres = site.gres and self._inventory.document.nccl.launcher == "slurm"
        gpus = self._inventory.gpus_per_node(names) if needs_gres else 0
        minutes = _HOLD_MINUTES + math.ceil(2 * soak_s / 60)
        answer = self._run(slurm.hold_argv(names, allocation, gpus_per_node=gpus, minutes=minutes))
        self.job_id = slurm.granted_job(answer.text) if answer.ok else None
        if self.job_id:
            release = {"allocation": Command(("scancel", str(self.job_id)))}
            self._cluster.exchange({self._login: Batch(on_close=release)})

    def _run(self, argv: tuple[str, ...]) -> Output:
        reply = self._cluster.exchange({self._login: Batch(run={"asked": Command(argv, _ASKING_S)})})[
            self._login
        ]
        return Output(argv, 1, stderr=reply.message) if isinstance(reply, Lost) else reply.outputs["asked"]
