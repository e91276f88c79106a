"""All nodes and switches, and the clock."""

import time
from collections import Counter, defaultdict
from ipaddress import ip_address

from railcheck.inventory.model import Inventory
from railcheck.remote.protocol import CONTROLLER
from railcheck.simulator.model.build import equip
from railcheck.simulator.model.gpu import Gpu
from railcheck.simulator.model.impairment import Impairment
from railcheck.simulator.model.mpijob import MpiJob
from railcheck.simulator.model.network import Address, Leaf, Netdev
from railcheck.simulator.model.node import Node, Port, bare_node
from railcheck.simulator.model.wiring import Wiring

_UPTIME_S = 9 * 86400


class Model:
    def __init__(self, inventory: Inventory, seed: int = 0) -> None:
        self.inventory = inventory
        self.seed = seed
        self.now = self.built = time.time()
        self.wiring = Wiring(inventory)
        self.route_impairments: dict[tuple[str, str], list[Impairment]] = {}
        """By the names of the sending and the receiving node."""
        self.gpus_hidden_from_jobs: set[Gpu] = set()
        """nvidia-smi shows them, and a job does not see them."""
        self.staged_ports: set[Port] = set()
        """NCCL takes them to be too far from any GPU for GPUDirect."""
        self.uplink_loads: dict[float, defaultdict[Leaf, float]] = {}
        """Gb/s that jobs ask of each leaf's uplinks, by the time at which they started."""
        self.struck: set[tuple[str, Leaf]] = set()
        """The faults that have been applied to a leaf."""
        self.imex_per_job = {name for name, node in inventory.nodes.items() if node.expect.imex == "per_job"}
        """The nodes on which Slurm's prolog starts IMEX."""
        self.runs_slurm = inventory.document.nccl.launcher == "slurm"
        self.refusals: set[str] = set()
        """The scheduler's programs that this user may not use."""
        self.mpijobs: dict[str, MpiJob] = {}
        self._booted = self.now - _UPTIME_S
        names = [*inventory.nodes, CONTROLLER, *filter(None, [inventory.document.nccl.login_node])]
        self._positions = {name: position for position, name in enumerate(dict.fromkeys(names))}
        self._names = {spec.address: name for name, spec in inventory.nodes.items()}
        self._names.update((name, name) for name in self._positions)
        self._nodes: dict[str, Node] = {}
        self._owners: dict[int, Port] | None = None
        self._attempts: Counter[str] = Counter()

    def node(self, name: str) -> Node:
        """Built on first use. Raises KeyError for a name that the inventory lacks."""
        if name not in self._nodes:
            node = bare_node(name, self._positions[name], self._booted)
            if spec := self.inventory.nodes.get(name):
                equip(node, spec, self.inventory.document, self.wiring)
            else:
                node.compute = False
            self._nodes[name] = node
        return self._nodes[name]

    @property
    def compute_nodes(self) -> list[Node]:
        return [self.node(name) for name in self.inventory.nodes]

    def variant(self, node: Node, count: int) -> int:
        """Which of a tool's several forms this node prints."""
        return (self._positions[node.name] + self.seed) % count

    def resolve(self, host: str) -> Node | None:
        """The node with this name, inventory address, management address or rail address."""
        if host in self._names:
            return self.node(self._names[host])
        try:
            port = self.owner(int(ip_address(host)))
        except ValueError:
            return None
        if port:
            return port.hca.node
        return next((node for node in self.compute_nodes if node.management_ip == host), None)

    def owner(self, ip: int) -> Port | None:
        """The port that answers for an address. Of two that claim it, the rightful one wins."""
        if self._owners is None:
            self._owners = {}
            for node in self.compute_nodes:
                for port in node.ports:
                    for address in port.addresses:
                        if int(address) not in self._owners or address == port.planned_address:
                            self._owners[int(address)] = port
        return self._owners.get(ip)

    def set_addresses(self, netdev: Netdev, addresses: tuple[Address, ...]) -> None:
        netdev.addresses = addresses
        self._owners = None

    def attempt(self, what: str) -> str:
        """The key of a measurement's noise. Only earlier runs of the same measurement change it."""
        self._attempts[what] += 1
        return f"{self.seed} {what} {self._attempts[what]}"
