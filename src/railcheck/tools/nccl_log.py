"""NCCL's `NCCL_DEBUG=INFO` log: which network each host really used."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

Transport = Literal["rdma", "socket", "unknown"]

# Every INFO line matches. One that states no fact has the host as its only group.
THIN = (
    r"^(?=.{0,500}?NCCL INFO )(?!.*NCCL WARN)(?:.{0,200}?[\s:\]])??"
    r"(?P<host>[\w.-]{1,253}):\d{1,10}:\d{1,10} \[-?\d{1,3}\] .{0,120}?NCCL INFO (?:"
    r"Using network (?P<network>.{1,60})"
    r"|NET/IB ?: Using (?P<devices>[^;]{0,4000})"
    r"|(?P<sockets>NET/Socket ?: Using)"
    r"|(?P<fallback>NET/IB ?: No device found|Failed to open libibverbs)"
    r"|NCCL version (?P<version>\d{1,3}\.\d{1,3}\.\d{1,3})"
    r"|Channel .{0,100}? via NET/(?P<channel>[^/]{1,60})/\d{1,4}(?:\(\d{1,7}\))?(?P<gdrdma>/GDRDMA)?"
    r")?"
)
"""For `Command.thin`: keeps one INFO line for each host and fact, and leaves other lines alone."""

_INFO = re.compile(THIN)
_DEVICE = re.compile(r"\] ?([\w.-]{1,64}:[0-9]{1,3})/")
_VERSION = re.compile(r"NCCL version ([0-9]{1,3}\.[0-9]{1,3}\.[0-9]{1,3})")


@dataclass(frozen=True, slots=True)
class Host:
    network: str | None
    """NCCL's name for it: `IB` (RoCE too), `IBext_v8`, `Socket` and so on. `Socket` if any rank used it."""
    hcas: tuple[str, ...]
    """The ports that NCCL found, as `name:port`."""
    via_net: bool
    """A channel went over the network. Ranks choose a network even when none does."""
    gdrdma: bool
    """A channel used GPUDirect RDMA."""
    staged: bool
    """A channel went over the network through host memory."""
    version: str | None

    @property
    def transport(self) -> Transport:
        if self.network == "Socket":
            return "socket"
        # Another plugin, such as libfabric, can run over either.
        return "rdma" if (self.network or "").startswith("IB") else "unknown"


@dataclass(frozen=True, slots=True)
class Log:
    hosts: Mapping[str, Host]
    versions: tuple[str, ...]
    """Every NCCL version that the log names."""

    @property
    def transport(self) -> Transport:
        """`socket` if any host used TCP; `rdma` if all that name their network used RDMA."""
        seen = {host.transport for host in self.hosts.values() if host.network}
        if "socket" in seen:
            return "socket"
        return "rdma" if seen == {"rdma"} else "unknown"


def parse(text: str) -> Log:
    """Text without INFO lines gives no hosts, and the transport `unknown`."""
    facts: defaultdict[str, dict[object, re.Match[str]]] = defaultdict(dict)
    for line in text.splitlines():
        if "NCCL INFO " in line and (fact := _INFO.match(line)):
            facts[fact["host"]].setdefault(fact.groups(), fact)
    return Log(
        hosts={name: _host(list(distinct.values())) for name, distinct in facts.items()},
        versions=tuple(dict.fromkeys(_VERSION.findall(text))),
    )


def _host(facts: list[re.Match[str]]) -> Host:
    def stated(group: str) -> list[str]:
        return [fact[group].strip() for fact in facts if fact[group]]

    # `NET/IB : Using` is also printed with no device after it.
    hcas = tuple(dict.fromkeys(hca for devices in stated("devices") for hca in _DEVICE.findall(devices)))
    networks = stated("network") + stated("channel")
    if not networks and not hcas and stated("sockets"):
        networks = ["Socket"]
    return Host(
        network="Socket" if "Socket" in networks else next(iter(networks), None),
        hcas=hcas,
        via_net=bool(stated("channel")),
        gdrdma=bool(stated("gdrdma")),
        staged=len(stated("channel")) > len(stated("gdrdma")),
        version=next(iter(stated("version")), None),
    )


def hca_list(ports: Iterable[tuple[str, int]]) -> str:
    """`NCCL_IB_HCA` for these (name, port) pairs. Without the `=`, `mlx5_1` would also select `mlx5_10`."""
    return "=" + ",".join(dict.fromkeys(f"{name}:{port}" for name, port in ports))
