"""From what was read to what has to change. No I/O."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from railcheck.bringup.routing import Routing
from railcheck.bringup.setup import interfaces, link_mode, lldp, packages, software
from railcheck.bringup.setup.addresses import AddressPlan
from railcheck.bringup.setup.setting import Item, Obstacle, Setting
from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import Fleet, Node, Port
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.evidence import OR_OUT_OF_SCOPE


@dataclass
class Plan:
    settings: list[Setting] = field(default_factory=list)
    """Those that are right too. A node's changes have to be made in this order."""
    obstacles: list[Obstacle] = field(default_factory=list)
    unanswered: dict[str, str] = field(default_factory=dict)
    """Why, by node."""
    unread: list[str] = field(default_factory=list)
    """Nodes outside the selection whose addresses are unknown."""

    @property
    def changes(self) -> list[Setting]:
        return [setting for setting in self.settings if setting.commands]


def make_plan(fleet: Fleet, names: Sequence[str]) -> Plan:
    """Raises BringupError when the addresses cannot be settled."""
    routings = {node: Routing(node) for node in map(fleet.node, names) if not node.lost}
    lifelines = {port for node in routings for port in node.ports if _is_lifeline(port, routings[node])}
    addresses, plan, chosen = AddressPlan(fleet, names, lifelines), Plan(), set(names)
    plan.unread = [name for name in fleet.inventory.nodes if name not in chosen and fleet.node(name).lost]
    for node in map(fleet.node, names):
        if node.lost:
            plan.unanswered[node.name] = node.lost.message
            continue
        for item in _items(node, addresses, routings[node], lifelines):
            if isinstance(item, Setting):
                plan.settings.append(item)
            else:
                plan.obstacles.append(item)
    plan.obstacles = list(dict.fromkeys(plan.obstacles))
    return plan


def _items(node: Node, addresses: AddressPlan, routing: Routing, lifelines: set[Port]) -> Iterator[Item]:
    yield from packages.missing_tools(node)
    yield from _as_far_as_known(node, software.modules(node))
    yield from _as_far_as_known(node, software.gpu_stack(node))
    for port in node.ports:
        for items in (link_mode.settings(port), interfaces.settings(port, addresses, routing)):
            known = _as_far_as_known(node, items, port.label)
            yield from _withheld(port, known) if port in lifelines else known
    free = [port for port in node.rails if port not in lifelines]
    yield from _as_far_as_known(node, lldp.settings(node, free))


def _as_far_as_known(node: Node, items: Iterable[Item], label: str = "") -> Iterator[Item]:
    try:
        yield from items
    except NotChecked as refusal:
        if refusal.cause == "sudo-missing":
            yield Obstacle(node.name, "setup needs root. Log in as root, or allow passwordless sudo")
        elif refusal.cause != "module-missing":  # The module is a change of its own.
            reason = str(refusal).replace(f", {OR_OUT_OF_SCOPE}", "")
            yield Obstacle(node.name, f"{label}: {reason}" if label else reason)


def _is_lifeline(port: Port, routing: Routing) -> bool:
    netdevs = if_known(lambda: [port.netdev, *port.wires]) or ()
    names = {port.spec.netdev, *(netdev.name for netdev in netdevs), *routing.interfaces_of(port.spec.hca)}
    return not routing.lifelines.isdisjoint(names)


def _withheld(port: Port, items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        if isinstance(item, Setting) and item.commands:
            reason = f"{port.label} carries railcheck's own connection. Connect over another network"
            yield Obstacle(item.node, f"{item.name} stays {item.found}, not {item.wanted}: {reason}")
        else:
            yield item
