"""Runs an MPI program on several nodes. Every launcher ends here."""

from collections.abc import Callable, Collection, Mapping

from railcheck.simulator.commands import containers, nccl_tests, osu, sockets
from railcheck.simulator.commands.call import Call, Exit, Result, failure
from railcheck.simulator.model.datacentre import Model
from railcheck.simulator.model.node import Node
from railcheck.simulator.traffic.collective import Member

Program = Callable[[Model, tuple[str, ...], list[Member]], Result]


def _hostnames(model: Model, argv: tuple[str, ...], members: list[Member]) -> Result:
    return Result("".join(f"{member.hostname}\n" * member.processes for member in members))


def _in_apptainer(model: Model, argv: tuple[str, ...], members: list[Member]) -> Result:
    inside = containers.program_in(argv)
    if program := find_program(members[0].node, inside[0], members[0].node.missing_in_image):
        return program(model, inside, members)
    return failure(f"env: failed to run command '{inside[0]}': No such file or directory", 127)


_PROGRAMS: dict[str, Program] = {"osu_bw": osu.run, "hostname": _hostnames, "apptainer": _in_apptainer}


def find_program(node: Node, path: str, lacking: Collection[str] | None = None) -> Program | None:
    """None when the node lacks it. `lacking` is for an image."""
    name, lacking = path.rpartition("/")[2], node.missing_tools if lacking is None else lacking
    if benchmark := nccl_tests.PROGRAM.match(name):
        return None if benchmark[0] in lacking else nccl_tests.run
    return None if name in lacking else _PROGRAMS.get(name)


def run_job(
    model: Model,
    argv: tuple[str, ...],
    processes: Mapping[str, int],
    env: Mapping[str, Mapping[str, str]],
    hostnames: Mapping[str, str] | None = None,
) -> Result:
    """The mappings are by node name, and `processes` is in rank order. `hostnames` is for ranks in pods.

    The launcher checks first, and says in its own words, that each node is alive and has the program.
    """
    nodes = [model.node(name) for name in processes]
    members = [
        Member(
            node,
            processes[node.name],
            env.get(node.name, {}),
            (hostnames or {}).get(node.name, node.hostname),
        )
        for node in nodes
    ]
    program = find_program(nodes[0], argv[0], ())
    assert program is not None
    try:
        if program is nccl_tests.run and hostnames is None:  # A pod does not see its node's interfaces.
            sockets.connect_ranks(members)
        return program(model, argv, members)
    except Exit as stop:
        return stop.result


def run_alone(call: Call) -> Result:
    """Such a program, started without a launcher."""
    return run_job(call.model, call.argv, {call.node.name: 1}, {call.node.name: call.env})
