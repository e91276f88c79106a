"""Starts each node's ranks over railcheck's own connection to it, and relays NCCL's unique id."""

import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

from railcheck.inventory.model import Inventory
from railcheck.judge.benchmark import Job
from railcheck.measure.launchers.common import GRACE_S
from railcheck.measure.launchers.job import Launched
from railcheck.remote.protocol import Batch, Cluster, Command, Lost, Reply
from railcheck.tools import direct

_ID, _RANKS = "id", "ranks"


def describe(inventory: Inventory, job: Job) -> str:
    command = _ranks(inventory, job, 0, "ID" if job.nodes[1:] else None)
    return shlex.join((*(f"{name}={value}" for name, value in command.env.items()), *command.argv))


class DirectLauncher:
    def __init__(self, inventory: Inventory, cluster: Cluster) -> None:
        self._inventory = inventory
        self._cluster = cluster

    def run(self, jobs: Sequence[Job]) -> list[Launched]:
        heads = {job.nodes[0]: _id_holder(self._inventory, job) for job in jobs if job.nodes[1:]}
        # The empty batches find a node that is gone before its partners wait for it.
        asked = {node: Batch() for job in jobs for node in job.nodes[1:]}
        replies = self._cluster.exchange(
            asked | {node: Batch(serve={_ID: each}) for node, each in heads.items()}
        )
        batches = {node: Batch(collect_s=0) for node in heads}
        for job in jobs:
            head = replies.get(job.nodes[0])
            unique_id = direct.parse_id(head.greetings.get(_ID, "")) if isinstance(head, Reply) else None
            if not job.nodes[1:] or (unique_id and not _lost(job, replies)):
                for place, node in enumerate(job.nodes):
                    command = _ranks(self._inventory, job, place, unique_id)
                    batches[node] = replace(batches.get(node, Batch()), run={_RANKS: command})
        early = {node: reply.outputs for node, reply in replies.items() if isinstance(reply, Reply)}
        replies |= self._cluster.exchange(batches)
        for node, outputs in early.items():
            if isinstance(reply := replies[node], Reply):
                reply.outputs.update(outputs)
        return [_result(job, replies) for job in jobs]


def _lost(job: Job, replies: Mapping[str, Reply | Lost]) -> dict[str, Lost]:
    return {node: reply for node in job.nodes if isinstance(reply := replies.get(node), Lost)}


def _result(job: Job, replies: Mapping[str, Reply | Lost]) -> Launched:
    """The first node's output is `job`: that of its ranks, or else of the process that gave no id."""
    outputs = {}
    for node in job.nodes:
        reply = replies[node]
        if isinstance(reply, Reply) and (output := reply.outputs.get(_RANKS) or reply.outputs.get(_ID)):
            outputs["job" if node == job.nodes[0] else f"job:{node}"] = node, output
    return Launched(outputs, _lost(job, replies))


def _id_holder(inventory: Inventory, job: Job) -> Command:
    argv = direct.id_argv(inventory.document.nccl.library_path, math.ceil(job.timeout_s) + GRACE_S)
    return replace(_command(inventory, job, 0, argv), greets=True)


def _ranks(inventory: Inventory, job: Job, place: int, unique_id: str | None) -> Command:
    libraries, deadline_s = inventory.document.nccl.library_path, math.ceil(job.timeout_s)
    flags = direct.node_flags(place, len(job.nodes), job.processes_per_node, libraries, deadline_s)
    return _command(inventory, job, place, (*job.argv, *flags, *([f"--id={unique_id}"] if unique_id else [])))


def _command(inventory: Inventory, job: Job, place: int, argv: tuple[str, ...]) -> Command:
    env = {**job.env, **job.node_env.get(job.nodes[place], {})}
    if folders := inventory.document.nccl.library_path:  # NCCL's plugins may lie there too.
        env["LD_LIBRARY_PATH"] = ":".join(filter(None, (env.get("LD_LIBRARY_PATH"), *folders)))
    return Command(argv, job.timeout_s + GRACE_S, env, stdin=job.stdin, thin=job.thin, place="image")
