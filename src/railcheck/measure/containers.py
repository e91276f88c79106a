"""Runs inside the inventory's `container` the commands whose place is the image."""

from collections.abc import Mapping
from dataclasses import replace

from railcheck.inventory.model import Inventory
from railcheck.remote.protocol import Batch, Cluster, Command, Lost, Output, Reply
from railcheck.tools import Argv, containers, shell

_START_S = 30
"""A container with GPUs takes seconds to start, and a node starts several at once."""
_REMOVAL = "containers"


def image_on(inventory: Inventory, name: str) -> containers.Image:
    container, node = inventory.document.container, inventory.nodes[name]
    assert container
    devices = {"gpus": node.expect.gpus > 0, "rdma": bool(node.ports)}
    return containers.Image(
        container.runtime, container.image, container.args, inventory.document.path, **devices
    )


class InContainers:
    """Each command has a container of its own, so the image needs nothing of railcheck's."""

    def __init__(self, cluster: Cluster, inventory: Inventory, run_id: str) -> None:
        assert inventory.document.container
        self._cluster = cluster
        self._inventory = inventory
        self._container = inventory.document.container
        self._run_id = run_id
        self._started: dict[tuple[str, str], Argv] = {}
        """By node and key: the latest command that ran in a container, as it was given."""

    def exchange(self, batches: Mapping[str, Batch]) -> dict[str, Reply | Lost]:
        replies = self._cluster.exchange({name: self._batch(name, batch) for name, batch in batches.items()})
        for name, reply in replies.items():
            outputs = reply.outputs if isinstance(reply, Reply) else {}
            for key, output in list(outputs.items()):
                if argv := self._started.pop((name, key), None):
                    outputs[key] = _as_given(output, argv)
        return replies

    def close(self) -> None:
        self._cluster.close()

    def _batch(self, name: str, batch: Batch) -> Batch:
        given = {"serve": batch.serve, "leave": batch.leave, "run": batch.run}
        if not any(command.place == "image" for commands in given.values() for command in commands.values()):
            return batch
        serve, leave, run = (
            {
                key: self._command(name, key, each) if each.place == "image" else each
                for key, each in commands.items()
            }
            for commands in given.values()
        )
        on_close = dict(batch.on_close)
        if (runtime := self._container.runtime) in containers.ENGINES:
            on_close[_REMOVAL] = Command(
                containers.removal_argv(runtime, self._run_id), sudo=self._container.sudo
            )
        return replace(batch, serve=serve, leave=leave, run=run, on_close=on_close)

    def _command(self, name: str, key: str, command: Command) -> Command:
        self._started[name, key] = command.argv
        image, limit_s = image_on(self._inventory, name), command.timeout_s + _START_S
        prefix = image.prefix(
            list(command.env), run_id=self._run_id, deadline_s=limit_s + 5, cpus=command.cpus
        )
        return replace(
            command,
            argv=(*prefix, *command.argv),
            env=image.client_env(command.env),
            timeout_s=limit_s,
            sudo=command.sudo or self._container.sudo,
            detaches=image.runtime in containers.ENGINES,
        )


def _as_given(output: Output, argv: Argv) -> Output:
    output = replace(output, argv=argv, within=output.argv[: -len(argv)])
    if shell.could_not_find(argv[0], output.exit_code, output.stderr):
        return replace(output, exit_code=None, problem="missing")
    return output
