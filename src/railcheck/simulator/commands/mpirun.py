"""Open MPI 4's `mpirun`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NoReturn

from railcheck.simulator.commands.call import Call, Exit, Result
from railcheck.simulator.commands.parallel import find_program, run_job
from railcheck.simulator.commands.shell import unwrap
from railcheck.simulator.model.node import Node

_VALUES_TAKEN = {
    **dict.fromkeys(("allow-run-as-root", "oversubscribe", "tag-output", "report-bindings", "q", "v"), 0),
    **dict.fromkeys(("np", "n", "N", "npernode", "host", "H", "x", "timeout", "prefix", "wdir"), 1),
    **dict.fromkeys(("display-map", "use-hwthread-cpus", "noprefix"), 0),
    **dict.fromkeys(("bind-to", "map-by", "rank-by"), 1),
    **dict.fromkeys(("mca", "gmca"), 2),
}
_SYNONYMS = {"n": "np", "H": "host", "npernode": "N", "gmca": "mca"}
_RULE = "-" * 74
_TIMED_OUT = 110


@dataclass
class _Context:
    """One program and its options. Colons part them on the command line."""

    options: dict[str, str] = field(default_factory=dict)
    exports: list[str] = field(default_factory=list)
    settings: list[tuple[str, ...]] = field(default_factory=list)
    argv: tuple[str, ...] = ()


def emulate(call: Call) -> Result:
    if call.node.has_mpich:
        return _hydra(call)
    if call.args in (("--version",), ("-V",)):
        return Result(
            f"mpirun (Open MPI) {call.node.versions.mpi}\n\nReport bugs to http://www.open-mpi.org/\n"
        )
    contexts = list(_contexts(call.args))
    options = contexts[0].options
    if call.root and "allow-run-as-root" not in options and "OMPI_ALLOW_RUN_AS_ROOT" not in call.env:
        _abort("mpirun has detected an attempt to run as root.")
    for name, count in Counter(name for context in contexts for name, _ in context.settings).items():
        if count > 1:
            _abort(
                f"The following MCA parameter has been listed multiple times on the\n"
                f"command line:\n\n  MCA param:   {name}"
            )
    settings = {f"OMPI_MCA_{name}": value for context in contexts for name, value in context.settings}
    processes: Counter[str] = Counter()
    env: dict[str, dict[str, str]] = {}
    for context in contexts:
        variables, argv = unwrap(context.argv)
        for node, count in _place(call, context):
            if not argv or find_program(node, argv[0]) is None:
                _abort(
                    "mpirun was unable to launch the specified application as it could not access\n"
                    f"or execute an executable:\n\nExecutable: {' '.join(argv[:1])}\nNode: {node.hostname}",
                    exit_code=131,
                )
            processes[node.name] += count
            env[node.name] = _environment(call, node, context) | settings | variables
    return _supervise(run_job(call.model, argv, processes, env), float(options.get("timeout", "inf")))


def _hydra(call: Call) -> Result:
    """MPICH's, which knows none of Open MPI's options."""
    if call.args == ("--version",):
        return Result(
            f"HYDRA build details:\n    Version:{' ' * 33}4.2.3\n    Release Date:{' ' * 28}unreleased\n"
        )
    lines = (
        f"match_arg (lib/utils/args.c:166): unrecognized argument {''.join(call.args[:1]).lstrip('-')}",
        "HYDU_parse_array (lib/utils/args.c:181): argument matching returned error",
        "main (mpiexec/mpiexec.c:49): error parsing parameters",
    )
    return Result(stderr="".join(f"[mpiexec@{call.node.hostname}] {line}\n" for line in lines), exit_code=255)


def _contexts(args: tuple[str, ...]) -> Iterator[_Context]:
    context, position = _Context(), 0
    while position < len(args):
        word = args[position]
        if not word.startswith("-"):
            end = args.index(":", position) if ":" in args[position:] else len(args)
            context.argv = args[position:end]
            yield context
            context, position = _Context(), end + 1
            continue
        name = word.lstrip("-")
        taken = _VALUES_TAKEN.get(name)
        if taken is None:
            _refuse(f'mpirun: Error: unknown option "{word}"')
        values = args[position + 1 : position + 1 + taken]
        if len(values) < taken:
            _refuse(f'mpirun: Error: option "{word}" did not have enough parameters ({taken})')
        name = _SYNONYMS.get(name, name)
        if name == "x":
            context.exports.append(values[0])
        elif name == "mca":
            context.settings.append(values)
        else:
            context.options[name] = "".join(values)
        position += 1 + taken
    if position == len(args):
        _abort("mpirun could not find anything to do.")


def _place(call: Call, context: _Context) -> Iterator[tuple[Node, int]]:
    """Fills each host's slots in turn."""
    options = context.options
    hosts = []
    for entry in options.get("host", f"localhost:{options.get('np', 1)}").split(","):
        name, _, count = entry.rpartition(":") if ":" in entry else (entry, "", "1")
        hosts.append((_reach(call, name), int(options.get("N", count))))
    available = sum(slots for _, slots in hosts)
    wanted = int(options.get("np", available))
    if wanted > available:
        _abort(
            f"There are not enough slots available in the system to satisfy the {wanted}\n"
            "slots that were requested"
        )
    for node, slots in hosts:
        if wanted > 0:
            yield node, min(slots, wanted)
        wanted -= slots


def _reach(call: Call, host: str) -> Node:
    node = call.node if host == "localhost" else call.model.resolve(host)
    if node is call.node:
        return call.node
    login = call.spawn(("ssh", host, "true"))
    if node is None or login is None or login.exit_code:
        _abort("ORTE was unable to reliably start one or more daemons.", before=login.stderr if login else "")
    if node.has_mpich or "mpirun" in node.missing_tools:
        _abort(
            "ORTE was unable to reliably start one or more daemons.",
            before="bash: line 1: orted: command not found\n",
        )
    return node


def _environment(call: Call, node: Node, context: _Context) -> dict[str, str]:
    """Only the local ranks inherit mpirun's own."""
    env = dict(call.env) if node is call.node else {}
    for export in context.exports:
        name, has_value, value = export.partition("=")
        if has_value or name in call.env:
            env[name] = value if has_value else call.env[name]
    return env


def _supervise(result: Result, timeout_s: float) -> Result:
    if result.duration_s > timeout_s:
        result.stderr += _notice("The user-provided time limit for job execution has been reached:")
        result.exit_code, result.duration_s = _TIMED_OUT, timeout_s
    elif result.exit_code:
        result.stderr += _notice(
            "mpirun detected that one or more processes exited with non-zero status, thus causing\n"
            f"the job to be terminated.\n\n  Exit code:    {result.exit_code}"
        )
    return result


def _notice(text: str) -> str:
    return f"{_RULE}\n{text}\n{_RULE}\n"


def _abort(text: str, *, exit_code: int = 1, before: str = "") -> NoReturn:
    raise Exit(Result(stderr=before + _notice(text), exit_code=exit_code))


def _refuse(message: str) -> NoReturn:
    raise Exit(Result(stderr=f"{message}\nType 'mpirun --help' for usage.\n", exit_code=1))
