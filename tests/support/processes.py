"""Commands that leave a trace, and looking at whether their processes remain."""

from pathlib import Path

from railcheck.remote.protocol import Batch, Command
from support.machine import wait_until


def shell(script, **fields):
    return Command(("sh", "-c", script), **fields)


def run(cluster, command, node="node1"):
    return cluster.exchange({node: Batch(run={"it": command})})[node].outputs["it"]


def causes(cluster, targets):
    """The distinct reasons for which nodes are lost. None stands for those that answer."""
    replies = cluster.exchange({target.name: Batch() for target in targets})
    return {getattr(reply, "cause", None) for reply in replies.values()}


def read_pids(file):
    wait_until(lambda: file.exists() and file.read_text().endswith("\n"))
    return [int(word) for word in file.read_text().split()]


def stat_fields(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def alive(pid):
    try:
        return stat_fields(pid)[0] != "Z"
    except OSError:
        return False


def parent(pid):
    return int(stat_fields(pid)[1])


def write_script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path
