"""NCCL's `NCCL_DEBUG=INFO` log: which network each host really used.

mpirun forwards each rank's log in pieces of 4,096 bytes, so a line can begin in one rank's log and end in
another's. A fact is therefore taken only from a line of the right form, and a host's ranks outvote the rest.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

Transport = Literal["rdma", "socket", "unknown"]

_ORIGIN = (
    r"(?:.{0,200}?[\s:\]])??(?P<host>[\w.-]{1,253}):"
    r"(?:(?P<voter>\d{1,10})(?=.{0,170}Using [n\[])|\d{1,10}):\d{1,10} \[-?\d{1,3}\] "
    r"(?:(?!:\d+ \[).){0,120}?NCCL INFO (?!.*NCCL INFO )"
)
_FACT = (
    r"Using network (?P<network>\w[\w .+()-]{0,59})\s*$"
    r"|(?P<sockets>NET/Socket ?: Using)"
    r"|NET/[\w -]{1,40}: Using (?P<devices>\[[^;]{0,4000}); OOB"
    r"|NET/OFI Selected [Pp]rovider is (?P<provider>\w{1,40})"
    r"|(?P<fallback>NET/IB ?: No device found|Failed to open libibverbs)"
    r"|MNNVL 1 cliqueId \w{1,16} cliqueSize (?P<clique>\d{1,6}) cliqueRank"
    r"|NCCL version (?P<version>\d{1,3}\.\d{1,3}\.\d{1,3})"
    r"|(?:Channel|CollNet|Ring) .{0,100}?(?:\[(?P<direction>send|receive)\])? via "
    r"(?:NET/(?P<channel>[^/]{1,60})|COLLNET/[^/]{1,60})/(?P<device>\d{1,4})(?:\(\d{1,7}\))?"
    r"(?:.{0,60}?(?P<gdrdma>/GDRDMA)|(?:/Shared)?\s*(?P<staged>$))?"
)
_TORN = r".*?(?:NCCL INFO |\] via [A-Z]|\d->-?\d+->)"

THIN = rf"^(?!.*NCCL WARN)(?:(?=.{{0,500}}?NCCL INFO ){_ORIGIN}(?:{_FACT})?|{_TORN})"
"""For `Command.thin`: keeps one INFO line for each host and fact, and leaves other lines alone.

A line that states no fact has the host as its only group, and a torn one has none.
"""

_INFO = re.compile(THIN)
_LISTED = re.compile(r"\[(\d{1,4})\](=\{[^}]*\}|\S+)")
_PORT = re.compile(r"([^\s:\[\]{}=,/]{1,64}?)(?:_dma)?:(\d{1,3})(?!\d)")
"""Data Direct adds `_dma` to the name, and a rail and a plane may follow the port."""
_VERSION = re.compile(r"NCCL version ([0-9]{1,3}\.[0-9]{1,3}\.[0-9]{1,3})")
_VERBS_NETWORK = re.compile(r"IB|gIB|SPCX|NCCL RDMA Plugin")
_TCP_NETWORK = re.compile(r"socket|tcp", re.IGNORECASE)
_TCP_PROVIDERS = ("tcp", "sockets", "udp", "net")
_RDMA_PROVIDERS = ("verbs", "efa", "cxi")


@dataclass(frozen=True, slots=True)
class Host:
    network: str | None
    """NCCL's name for it: `IB` (RoCE too), a plugin's name, or `Socket` if any rank used that."""
    hcas: tuple[str, ...]
    """The ports that NCCL found, as `name:port`. Empty also where a plugin does not list them."""
    via_net: bool
    """A channel went over the network. Ranks choose a network even when none does."""
    gdrdma: bool
    """A channel used GPUDirect RDMA. Some PCIe GPUs by default use it only to receive."""
    staged: bool
    """Data passed through host memory: on every channel, or on those of `staged_hcas`."""
    version: str | None
    staged_hcas: tuple[str, ...] = ()
    """Those that sent only through host memory, while others sent with GPUDirect RDMA."""
    provider: str | None = None
    """libfabric's, such as `efa` or `tcp`."""
    clique_size: int = 0
    """How many ranks it shares NVLink with, where multi-node NVLink is on."""

    @property
    def transport(self) -> Transport:
        """`unknown` is no evidence against a network: a plugin can run over either."""
        if _VERBS_NETWORK.match(self.network or ""):
            return "rdma"
        if _TCP_NETWORK.search(self.network or "") or self.provider in _TCP_PROVIDERS:
            return "socket"
        return "rdma" if self.gdrdma or self.provider in _RDMA_PROVIDERS else "unknown"


@dataclass(frozen=True, slots=True)
class Log:
    hosts: Mapping[str, Host]
    versions: tuple[str, ...]
    """Every NCCL version that the log names."""

    @property
    def transport(self) -> Transport:
        """`socket` if any host used TCP; `rdma` if all that name their network used RDMA."""
        if any(host.transport == "socket" for host in self.hosts.values()):
            return "socket"
        seen = {host.transport for host in self.hosts.values() if host.network}
        return "rdma" if seen == {"rdma"} else "unknown"


def parse(text: str) -> Log:
    """Text without INFO lines gives no hosts, and the transport `unknown`."""
    facts: defaultdict[str, dict[object, re.Match[str]]] = defaultdict(dict)
    for line in text.splitlines():
        if "NCCL INFO " in line and (fact := _INFO.match(line)) and fact["host"]:
            facts[fact["host"]].setdefault(fact.groups(), fact)
    hosts = {name: _host(list(distinct.values())) for name, distinct in facts.items()}
    logged = [host.version for host in hosts.values() if host.version]
    # Below the level INFO, the version has a line of its own.
    bare = (v for line in text.splitlines() if "NCCL INFO " not in line for v in _VERSION.findall(line))
    return Log(hosts, tuple(dict.fromkeys([*logged, *bare])))


def _host(facts: list[re.Match[str]]) -> Host:
    def stated(group: str) -> list[str]:
        return [fact[group].strip() for fact in facts if fact[group]]

    devices = _devices(stated("devices"))
    hcas = tuple(dict.fromkeys(hca for _, hca in devices))
    networks = Counter(stated("network") + stated("channel"))
    if not networks and not hcas and stated("sockets"):
        networks["Socket"] = 1
    channels = [fact for fact in facts if fact["device"]]
    staged_hcas = _staged_hcas(channels, devices)
    return Host(
        network="Socket" if "Socket" in networks else max(networks, key=networks.__getitem__, default=None),
        hcas=hcas,
        via_net=bool(channels),
        gdrdma=bool(stated("gdrdma")),
        staged=bool(staged_hcas or (channels and not stated("gdrdma"))),
        version=next(iter(stated("version")), None),
        staged_hcas=staged_hcas,
        provider=next((name for name, _ in Counter(stated("provider")).most_common(1)), None),
        clique_size=max(map(int, stated("clique")), default=0),
    )


def _devices(lists: list[str]) -> list[tuple[int, str]]:
    """NCCL's number and the port, from the list that most ranks print. Merged ports share a number."""
    votes = Counter(filter(None, map(_device_list, lists)))

    def support(devices: tuple[tuple[int, str], ...]) -> tuple[int, bool]:
        numbers = list(dict.fromkeys(number for number, _ in devices))
        return votes[devices], numbers == list(range(len(numbers)))

    best = max(map(support, votes), default=None)
    return [device for devices in votes if support(devices) == best for device in devices]


def _device_list(text: str) -> tuple[tuple[int, str], ...]:
    """Empty unless every entry can be read, since half a list would pass for missing HCAs."""
    entries = [(int(number), entry) for number, entry in _LISTED.findall(text)]
    if not all(_PORT.search(entry) for _, entry in entries):
        return ()
    return tuple(
        (number, "{}:{}".format(*port.groups()))
        for number, entry in entries
        for part in entry.split(",")
        if (port := _PORT.search(part))
    )


def _staged_hcas(channels: list[re.Match[str]], devices: list[tuple[int, str]]) -> tuple[str, ...]:
    sends = [channel for channel in channels if channel["direction"] == "send"]
    direct = {int(send["device"]) for send in sends if send["gdrdma"]}
    staged = {int(send["device"]) for send in sends if send["staged"] is not None} - direct
    lines = Counter(int(channel["device"]) for channel in channels)
    names = []
    for number in sorted(staged) if direct else ():
        if listed := [hca for device, hca in devices if device == number]:
            names += listed
        elif lines[number] > 1:  # Fused ports are not listed, but a lone line may be a torn one.
            names.append(f"NCCL's device {number}")
    return tuple(dict.fromkeys(names))


def hca_list(ports: Iterable[tuple[str, int]]) -> str:
    """`NCCL_IB_HCA` for these (name, port) pairs. Without the `=`, `mlx5_1` would also select `mlx5_10`."""
    return "=" + ",".join(dict.fromkeys(f"{name}:{port}" for name, port in ports))
