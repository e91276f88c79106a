"""What makes a benchmark impossible, read from the facts. Mere suspicion never blocks one."""

from collections.abc import Iterable
from contextlib import suppress

from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import Gpu, Node, Port, keys
from railcheck.judge.facts.image import gpu_holders
from railcheck.judge.subject import Subject
from railcheck.tools import slurm

NOT_LOADED = "the node was not loaded: "


def require_free(node: Node, own_job_id: int | str | None) -> None:
    users: list[str] = []
    if node.expect.gpus:
        with suppress(NotChecked):  # Without a working driver, nothing holds the GPUs.
            users += [f"its GPUs are used by {process}" for process in node.gpu_processes]
        users += [f"its GPUs are held by {holders}"] if (holders := gpu_holders(node.evidence)) else []
    with suppress(NotChecked):
        jobs = slurm.foreign_jobs(node.output(keys.SLURM_JOBS).stdout, node.user, own_job_id)
        users += [f"Slurm has given it to {job}" for job in jobs]
    if users:
        raise NotChecked(NOT_LOADED + users[0], cause="node-busy", at=Subject(node.name))


def require_link(port: Port) -> None:
    port.require_active()
    _ = port.gid_index, port.pkey_index  # Each raises when the port has none.


def require_gpus(node: Node) -> None:
    try:
        for gpu in node.gpus:
            require_usable(gpu)
    except NotChecked as unknown:
        if unknown.cause != "tool-missing":  # The ranks may run in a container that has the tools.
            raise


def require_usable(gpu: Gpu) -> None:
    if refusal := gpu.refusal_of_work:
        raise refusal


def first_of(blockers: Iterable[NotChecked | None]) -> NotChecked | None:
    return next(filter(None, blockers), None)
