"""The `nccl` section of the draft: how jobs can start on this site."""

from collections import defaultdict
from collections.abc import Sequence

from railcheck.bringup.discover.draft import Entries, Remarks
from railcheck.bringup.discover.majority import by_half
from railcheck.bringup.discover.programs import has_open_mpi
from railcheck.inventory.ranges import fold
from railcheck.judge.facts import Fleet, Node
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.evidence import Evidence
from railcheck.measure.gathering import ask
from railcheck.remote.protocol import CONTROLLER, Batch, Cluster, Command
from railcheck.tools import sinfo

_SINFO, _MPI_PLUGINS = "sinfo", "srun-mpi-plugins"
_SLURM_TIMEOUT_S = 15


def ask_slurm(cluster: Cluster, fleet: Fleet) -> list[Evidence]:
    """The places where a run could start srun, the better first."""
    run = {
        _SINFO: Command(sinfo.ARGV, _SLURM_TIMEOUT_S),
        _MPI_PLUGINS: Command(sinfo.MPI_PLUGINS_ARGV, _SLURM_TIMEOUT_S),
    }
    places = (CONTROLLER, fleet.nodes[0].name)
    records = ask(cluster, dict.fromkeys(places, Batch(run=run)))
    return [Evidence(place, records[place]) for place in places]


def nccl_entries(fleet: Fleet, slurm: Sequence[Evidence], remarks: Remarks) -> Entries:
    programs = fleet.inventory.document.nccl
    if fleet.inventory.document.node_pods:
        return []
    launcher = _slurm_entries(fleet.nodes, slurm, remarks) if programs.bin_dir else []
    if programs.bin_dir and (launcher or by_half(map(has_open_mpi, fleet.nodes))):
        return [*programs.model_dump(exclude_defaults=True).items(), *launcher]
    lacking, key = ("Open MPI", "mpi_home") if programs.bin_dir else ("nccl-tests", "bin_dir")
    remarks.checks.append(
        f"{lacking} is in none of the usual folders, so railcheck's own program runs the collectives. "
        f"If the contract cites nccl-tests, give nccl.{key} and remove the launcher."
    )
    return [("launcher", "direct")]


def _members(login: Evidence, names: set[str]) -> list[sinfo.Member]:
    return [each for each in if_known(lambda: login.parse(_SINFO, sinfo.parse)) or () if each.node in names]


def _slurm_entries(nodes: Sequence[Node], logins: Sequence[Evidence], remarks: Remarks) -> Entries:
    """Empty unless srun can start a job on all the nodes that answered."""
    names = {node.name for node in nodes}
    login = next((login for login in logins if _members(login, names)), None)
    if login is None:
        return []
    members = _members(login, names)
    partitions: defaultdict[str, set[str]] = defaultdict(set)
    for member in sorted(members, key=lambda member: not member.is_default_partition):
        if member.takes_jobs:
            partitions[member.partition].add(member.node)
    partition = next((name for name, held in partitions.items() if held == names), None)
    if closed := names.difference(*partitions.values()):
        obstacle = f"it would start no job on {fold(closed)}"
    elif partition is None:
        obstacle = "no partition holds them all"
    elif not if_known(lambda: login.parse(_MPI_PLUGINS, sinfo.has_pmix, any_exit=True)):
        obstacle = "srun has no pmix plugin"
    else:
        gres = {} if all(member.has_gpus for member in members) else {"gres": False}
        where: Entries = [] if login.node == CONTROLLER else [("login_node", login.node)]
        return [("launcher", "slurm"), *where, ("slurm", {"partition": partition, **gres})]
    remarks.checks.append(f"Slurm knows these nodes, but {obstacle}, so the launcher is not slurm.")
    return []
