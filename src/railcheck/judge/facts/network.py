"""A node's network interfaces, and what they hear of the switches."""

from collections.abc import Collection
from functools import partial
from ipaddress import IPv4Interface, IPv6Interface

from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import keys, reads
from railcheck.judge.facts.caching import fact
from railcheck.judge.facts.evidence import OR_OUT_OF_SCOPE, Evidence, not_installed, unreadable
from railcheck.tools import ibv_devinfo, ip, ip_settings, lldpd, mlnx_qos
from railcheck.tools.neighbour import Neighbour

Address = IPv4Interface | IPv6Interface
"""With its prefix length."""


class Network:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence

    @fact
    def interfaces(self) -> dict[str, ip.Interface]:
        return self._evidence.read(reads.INTERFACES)

    def require_readable(self, names: Collection[str]) -> None:
        """An interface that is listed in an unknown form is not a missing one."""
        for name in self._evidence.parse(reads.INTERFACES.key, ip.parse_names):
            if name in names and name not in self.interfaces:
                raise unreadable(f"ip describes {name} in an unknown form")

    @fact
    def verbs_ports(self) -> dict[tuple[str, int], ibv_devinfo.Port]:
        return self._evidence.read(reads.DEVINFO)

    def routes_by_source(self, address: Address) -> bool:
        """Whether packets from this address have a routing table of their own."""
        return any(address.ip in rule.source for rule in self._source_rules)

    def own_table_interfaces(self, address: IPv4Interface) -> list[str]:
        """By which the address's own routing tables send packets to its subnet."""
        tables = (rule.table for rule in self._source_rules if address.ip in rule.source)
        return next(filter(None, (self._interfaces_toward(address, table) for table in tables)), [])

    def reply_interfaces(self, address: IPv4Interface) -> list[str]:
        """By which the kernel sends packets from this address to its subnet. Several on a multipath route."""
        return self.own_table_interfaces(address) or self._interfaces_toward(address, ip_settings.MAIN_TABLE)

    def is_in_vrf(self, interface: ip.Interface) -> bool:
        master = self.interfaces.get(interface.master or "")
        return master is not None and master.kind == "vrf"

    def ipv4_setting(self, interface: str, name: str) -> int:
        """The value in force for `arp_ignore` and its like: the higher of the interface's and of `all`."""
        return max(self.own_ipv4_setting(scope, name) for scope in ("all", interface))

    def own_ipv4_setting(self, interface: str, name: str) -> int:
        return self._number(f"{keys.IPV4_SETTINGS}/{interface}/{name}")

    def speed_gbps(self, interface: str) -> float:
        return max(0, self._number(f"{keys.NETDEVS}/{interface}/speed")) / 1000

    def qos(self, interface: str) -> mlnx_qos.Qos:
        return self._evidence.read(reads.qos(interface))

    def neighbours(self, interface: str) -> list[Neighbour]:
        """From whichever of lldpd and lldpad runs."""
        of_lldpd, of_lldpad = map(self._evidence.attempt, (reads.LLDPD.key, reads.lldpad(interface).key))
        if of_lldpad and of_lldpad.ok and not (of_lldpd and of_lldpd.ok):
            return list(self._evidence.read(reads.lldpad(interface)))
        if of_lldpd and of_lldpd.problem == "missing" and of_lldpad:
            if of_lldpad.problem == "missing":
                raise not_installed("lldpd or lldpad")
            self._evidence.parse(reads.lldpad(interface).key, str)  # Says why it failed.
        try:
            heard = self._heard_by_lldpd
        except NotChecked:  # The odd record may be another interface's.
            heard = self._ask_lldpd(interface)
        return [neighbour for neighbour in heard if neighbour.interface == interface]

    @fact
    def _heard_by_lldpd(self) -> tuple[Neighbour, ...]:
        return self._ask_lldpd(None)

    def _ask_lldpd(self, only: str | None) -> tuple[Neighbour, ...]:
        if "unable to connect to socket" in self._evidence.output(reads.LLDPD.key).text:
            raise NotChecked(f"lldpd is not running; start it, {OR_OUT_OF_SCOPE}", cause="tool-missing")
        return self._evidence.parse(reads.LLDPD.key, partial(lldpd.parse, only=only))

    @fact
    def _source_rules(self) -> tuple[ip.SourceRule, ...]:
        return self._evidence.read(reads.RULES)

    @fact
    def _routes(self) -> list[ip_settings.Route]:
        return self._evidence.read(reads.ROUTES)

    def _interfaces_toward(self, address: IPv4Interface, table: str) -> list[str]:
        covering = [
            route
            for route in self._routes
            if route.table == table
            and address.ip in route.destination
            and route.destination.prefixlen <= address.network.prefixlen
        ]
        # Of equally specific routes the kernel takes the one that it lists first.
        best = max(covering, key=lambda route: route.destination.prefixlen, default=None)
        return [route.interface for route in covering if best and route.position == best.position]

    def _number(self, path: str) -> int:
        try:
            return int(self._evidence.file(path))
        except ValueError:
            raise unreadable(f"{path} holds no number") from None
