"""Chooses the interface over which a job's ranks find each other.

Left alone, Open MPI uses every interface and NCCL the first. Both hang on one that leads nowhere, such as
docker0 or the USB link to the BMC.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from ipaddress import IPv4Network

from railcheck.inventory.model import Inventory
from railcheck.judge.benchmark import Job
from railcheck.measure.launchers.common import with_alike_values_shared
from railcheck.measure.launchers.job import Launched, Launcher
from railcheck.remote.protocol import Batch, Cluster, Command, Reply
from railcheck.tools import Unreadable, host_addresses, ip, ip_settings, mpirun
from railcheck.tools.host_addresses import HostAddress

_NCCL_INTERFACE = "NCCL_SOCKET_IFNAME"
_NCCL_CONF = "/etc/nccl.conf"
_POD_INTERFACE = "eth0"
_SURVEY = Batch(
    reads=(_NCCL_CONF,),
    run={
        "addresses": Command(ip.ADDR_ARGV),
        "routes": Command(ip_settings.routes_argv(4)),
        "login": Command(("printenv", "SSH_CONNECTION")),
        "nccl": Command(("printenv", _NCCL_INTERFACE)),
    },
    repeatable=True,
)


@dataclass(frozen=True, slots=True)
class _Host:
    addresses: Sequence[HostAddress] = ()
    """In the kernel's order."""
    preferred: Sequence[HostAddress] = ()
    """Those that are likely to reach the other nodes, the likeliest first."""
    nccl_is_told: bool = False


class OnOneNetwork:
    """A launcher that gives each job of several nodes the interface that the site has not."""

    def __init__(self, launcher: Launcher, inventory: Inventory, cluster: Cluster) -> None:
        self._launcher = launcher
        self._inventory = inventory
        self._cluster = cluster
        self._nccl = inventory.document.nccl
        self._hosts: dict[str, _Host] = {}

    def run(self, jobs: Sequence[Job]) -> list[Launched]:
        if self._nccl.launcher != "kubernetes":
            self._survey([node for job in filter(_is_ours_to_place, jobs) for node in job.nodes])
        return self._launcher.run([self._placed(job) if _is_ours_to_place(job) else job for job in jobs])

    def _survey(self, nodes: Sequence[str]) -> None:
        if unknown := {node: _SURVEY for node in nodes if node not in self._hosts}:
            for node, reply in self._cluster.exchange(unknown).items():
                self._hosts[node] = self._host(node, reply) if isinstance(reply, Reply) else _Host()

    def _host(self, node: str, reply: Reply) -> _Host:
        try:
            addresses = host_addresses.parse(reply.outputs["addresses"].stdout)
        except Unreadable:
            return _Host()
        own = [self._inventory.nodes[node].address, *reply.outputs["login"].stdout.split()[2:3]]
        preferred = [
            *(each for each in addresses if _is_named(each, self._nccl.interface or "")),
            *(each for address in own for each in addresses if str(each.address.ip) == address),
            *(each for name in _default_route(reply) for each in addresses if each.interface == name),
        ]
        in_conf = re.search(rf"^{_NCCL_INTERFACE}=", reply.files.get(_NCCL_CONF, ""), re.MULTILINE)
        return _Host(addresses, preferred, reply.outputs["nccl"].ok or bool(in_conf))

    def _placed(self, job: Job) -> Job:
        if self._nccl.launcher == "kubernetes":
            # A pod has no docker0, but its further networks are rails, which need not reach each other.
            has_rails = self._nccl.kubernetes and self._nccl.kubernetes.networks
            return self._with_mpi_on(job, _POD_INTERFACE) if has_rails else job
        hosts = {node: self._hosts[node] for node in job.nodes}
        leading_out = _leading_out(hosts)
        chosen = _choose(hosts, leading_out)
        if not chosen:
            return job
        job = self._with_mpi_on(job, _for_mpi(list(chosen.values())))
        if _NCCL_INTERFACE in job.env or any(host.nccl_is_told for host in hosts.values()):
            return job
        is_named_for_it = self._nccl.launcher == "direct" and self._nccl.interface
        if not is_named_for_it and _nccl_finds_its_way(hosts, leading_out, chosen):
            return job  # Should it fall back to TCP, it then keeps off the slow management network.
        node_env = {
            node: {**job.node_env.get(node, {}), _NCCL_INTERFACE: f"={own.interface}"}
            for node, own in chosen.items()
        }
        return with_alike_values_shared(replace(job, node_env=node_env))

    def _with_mpi_on(self, job: Job, interface: str) -> Job:
        if mpirun.names_interfaces(self._nccl.launcher_args, job.env):
            return job
        return replace(job, interface=interface)


def _is_ours_to_place(job: Job) -> bool:
    return job.choose_interface and len(job.nodes) > 1 and not job.site_mpi


def _default_route(reply: Reply) -> list[str]:
    with suppress(Unreadable):
        routes = ip_settings.parse_routes(reply.outputs["routes"].stdout, version=4)
        main = [route for route in routes if route.table == ip_settings.MAIN_TABLE]
        return [route.interface for route in main if route.destination.prefixlen == 0]
    return []


def _is_named(own: HostAddress, names_and_ranges: str) -> bool:
    for word in names_and_ranges.split(","):
        with suppress(ValueError):
            if own.address.ip in IPv4Network(word, strict=False):
                return True
    return own.interface in names_and_ranges.split(",")


def _leading_out(hosts: Mapping[str, _Host]) -> set[HostAddress]:
    """An address that two nodes have leads from each only to itself."""
    holders = Counter(at for host in hosts.values() for at in {each.address.ip for each in host.addresses})
    return {
        each
        for host in hosts.values()
        for each in host.addresses
        if each.carrier and holders[each.address.ip] == 1 and not each.address.is_link_local
    }


def _choose(hosts: Mapping[str, _Host], leading_out: set[HostAddress]) -> dict[str, HostAddress]:
    """By node. Empty unless every node has one."""
    chosen = {}
    for node, host in hosts.items():
        physical = [each for each in host.addresses if not each.virtual]
        usable = [each for each in (*host.preferred, *physical) if each in leading_out]
        if not usable:
            return {}
        chosen[node] = usable[0]
    return chosen


def _for_mpi(chosen: Sequence[HostAddress]) -> str:
    """Open MPI warns of a range that a node lacks, and refuses a name that it lacks."""
    networks = dict.fromkeys(str(each.address.network) for each in chosen)
    names = {each.interface for each in chosen}
    return names.pop() if len(networks) > 1 and len(names) == 1 else ",".join(networks)


def _nccl_finds_its_way(
    hosts: Mapping[str, _Host], leading_out: set[HostAddress], chosen: Mapping[str, HostAddress]
) -> bool:
    taken = {node: host_addresses.nccl_bootstrap(host.addresses) for node, host in hosts.items()}
    sound = [each for each in taken.values() if each in leading_out and each and not each.virtual]
    alike = len({each.interface for each in sound}) == 1 or len({each.address.network for each in sound}) == 1
    return taken == chosen or (len(sound) == len(hosts) and alike)
