"""A benchmark, declared once: who takes part, what runs, how its output is read, and what it must reach."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from railcheck.inventory.model import Inventory, NodeSpec, Platform, PortSpec
from railcheck.inventory.schema import Document
from railcheck.judge.facts import Fleet, Gpu, Node, Port
from railcheck.judge.limits import Limit
from railcheck.judge.records import Attempt, End, Request
from railcheck.judge.result import Result
from railcheck.judge.subject import Subject
from railcheck.remote.protocol import Command

OVER_NVLINK = "domain_all_reduce"
"""The one benchmark of several nodes that no port carries."""


@dataclass(frozen=True, slots=True)
class OnNode:
    """One command on each node, or on each of its GPUs. All nodes run at once."""

    per: Literal["node", "gpu"] = "node"
    together: bool = True
    """Otherwise a node's GPUs take turns, as they must where they share what is measured."""
    retest: bool = True
    full_power: bool = False
    """Nodes start in stages, at most `gpu.nodes_at_once` run, and a GPU is retested beside the others."""


@dataclass(frozen=True, slots=True)
class PortPairs:
    """A server and a client on two nodes' ports. Every port sends and receives."""

    to_next_rail: bool = False
    fills_link: bool = True
    """Otherwise its value depends on the hops between the ports, and not on what else they carry."""
    returns: bool = False
    """With all pairs, it takes each in the direction that the others leave out."""
    other_hcas: bool = False
    """Between those of `fabric.other_hcas` that ask for it, in place of the rails."""

    def numbers_on(self, node: NodeSpec) -> list[int]:
        """Of its ports that take part, as in an `End`."""
        if not self.other_hcas:
            return list(range(len(node.rails)))
        return [number for number, port in enumerate(node.ports) if port.other_hca is not None]


@dataclass(frozen=True, slots=True)
class ManyToOne:
    """Several ports send to one at once. A request names the senders, and then the receiver."""

    @staticmethod
    def flows(request: Request) -> list[Request]:
        *senders, receiver = request.ends
        return [Request.between(request.benchmark, sender, receiver) for sender in senders]


@dataclass(frozen=True, slots=True)
class LeafToLeaf:
    """All ports of a leaf send to those of another. A request names each sender and then its receiver."""

    @staticmethod
    def flows(request: Request) -> list[Request]:
        ends = request.ends
        return [Request.between(request.benchmark, *ends[at : at + 2]) for at in range(0, len(ends), 2)]


@dataclass(frozen=True, slots=True)
class Groups:
    """One job on each group of nodes, under the inventory's launcher."""

    size: Literal["node", "domain", "pair", "ladder", "cluster"]
    """Within a `domain` the job runs over NVLink alone."""


@dataclass(frozen=True, slots=True)
class Job:
    nodes: tuple[str, ...]
    argv: tuple[str, ...]
    processes_per_node: int = 1
    env: Mapping[str, str] = field(default_factory=dict)
    node_env: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By node: the values that differ from node to node."""
    site_mpi: bool = False
    """Leave MPI's choice of transport alone. Otherwise MPI is kept on TCP."""
    timeout_s: float = 600
    thin: str = ""
    """As `Command.thin`."""
    stdin: str = ""
    """Under the `direct` launcher: the program's source."""
    pyxis_image: str | None = None
    program_limit_s: float | None = None
    """A shorter limit that leaves out the wait for the nodes and for a container's image."""
    choose_interface: bool = True
    interface: str | None = None
    """As chosen for MPI's own traffic. `nccl.interface` comes first."""


@dataclass(frozen=True, slots=True)
class ServerAndClient:
    client_sends: bool
    server: Callable[[int], Command]
    """Given the TCP port to listen on."""
    client: Callable[[int, str], Command]
    """Given that port, and the server's address."""
    missed_server: Callable[[str], bool]
    """Whether a client's output shows that the address did not answer."""


@dataclass(frozen=True, slots=True)
class Task:
    """A request, with all that its benchmark may want to know. In `railcheck plan` no node has facts."""

    request: Request
    fleet: Fleet
    soak_s: int | None = None
    leaf: Callable[[End], str | None] = lambda _: None
    method: str = ""
    """For a limit: as in the `Result`, once there is one."""
    due_gbps: Callable[[Request], float | None] = lambda _: None
    """What a load between leaves should reach, by its ports' own figures and the uplinks' design."""

    @property
    def inventory(self) -> Inventory:
        return self.fleet.inventory

    @property
    def platform(self) -> Platform:
        """The terms of its nodes."""
        return self.inventory.platform_of(*self.request.nodes)

    @property
    def node(self) -> Node:
        """The first."""
        return self.fleet.node(self.request.nodes[0])

    @property
    def gpu(self) -> Gpu:
        """Of a benchmark that runs on each GPU."""
        return self.node.gpus[self.request.gpu or 0]

    @property
    def ports(self) -> list[Port]:
        """Of a benchmark between ports, the sender's first."""
        return [self.fleet.node(name).ports[rail] for name, rail in self.request.ends]


@dataclass(frozen=True, eq=False)
class Benchmark:
    name: str
    """As it is stored, and as results.json has it."""
    title: str
    unit: str
    shape: OnNode | PortPairs | ManyToOne | LeafToLeaf | Groups
    command: Callable[[Task], Command | ServerAndClient | Job]
    """Whichever of the three its shape runs. A shape of many flows asks for each of them."""
    read: Callable[[Task, Attempt], float | Result]
    """Validity first: it raises NotChecked if the run proves nothing, and Failure if it shows a fault."""
    limit: Callable[[Task], Limit | None]
    cause: str
    """When it alone fails."""
    only: tuple[str, ...] = ()
    """The traits that a node needs to take part."""
    lower_is_better: bool = False
    tolerance: Literal["rdma", "latency", "nccl", "gpu", "node"] | None = "node"
    """Its key under the fleet's and the baseline's tolerances. None if its value is no speed."""
    in_fleet: bool = True
    """Like measurements are held to each other."""
    is_off: Callable[[Document, int | None], str | None] = lambda *_: None
    """Why this inventory, with this soak, does not ask for it."""
    require: Callable[[Any], None] = lambda _: None
    """Raises NotChecked for a port (between ports) or a node on which it cannot run."""
    settings: Callable[[Document, int | None], Mapping[str, Any]] = lambda *_: {}
    """All that shapes its result. Results under other settings do not compare."""
    depends_on: tuple[str, ...] = ("driver", "gpus")
    """The aspects of a node's state, beside the host and the ports, whose change outdates its result."""
    intervals: Callable[[int], int] | None = None
    """Of a soak of so many seconds. Each is an attempt, and the worst counts."""
    seconds: Callable[[Task], float] = lambda _: 0
    """Roughly, for the estimate."""
    reads_failures: bool = False
    """On a node: `read` also gets the output of a command that was stopped at its time limit."""
    hindered_by: tuple[Literal["gpudirect"], ...] = ("gpudirect",)
    """On a node's GPUs: a known cause that breaks these explains a bad value too."""
    series: str = ""
    """What a marker calls it, where one benchmark runs at several sizes."""

    @property
    def key(self) -> str:
        return self.series or self.name

    @property
    def uses_rails(self) -> bool:
        others = Groups("node"), Groups("domain"), PortPairs(other_hcas=True)
        return not isinstance(self.shape, OnNode) and self.shape not in others

    @property
    def uses_gpus(self) -> bool:
        return bool({"gpus", "gpudirect"}.intersection(self.only)) or getattr(self.shape, "per", "") == "gpu"


def ports_of(inventory: Inventory, request: Request) -> list[PortSpec]:
    """Those that carry it."""
    if request.rails or len(request.nodes) == 1 or request.benchmark == OVER_NVLINK:
        return [inventory.nodes[name].ports[rail] for name, rail in request.ends]
    rails = (port for name in request.nodes for port in inventory.nodes[name].rails)
    return [port for port in rails if port.rail != request.without_rail]


def subjects_of(inventory: Inventory, request: Request) -> tuple[Subject, ...]:
    """What its result is about: ports, a GPU, or nodes."""
    if request.rails:
        return tuple(Subject(port.node, port.label) for port in ports_of(inventory, request))
    return tuple(Subject(name, gpu=request.gpu) for name in request.nodes)


def ends_by_rail(inventory: Inventory, job: Request) -> list[list[End]]:
    """The ports that a job's nodes have on each rail, the one that it leaves out included."""
    rails: defaultdict[int | None, list[End]] = defaultdict(list)
    for port in ports_of(inventory, replace(job, without_rail=None)):
        rails[port.rail].append((port.node, port.rail or 0))
    return list(rails.values())
