"""One declared port of one node, with its interface, address and switch."""

from dataclasses import replace

from railcheck.inventory.switch_names import same_port, same_switch
from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import keys
from railcheck.judge.facts.caching import fact, if_known
from railcheck.judge.facts.connector import Connector
from railcheck.judge.facts.evidence import unreadable
from railcheck.judge.facts.link import Link
from railcheck.judge.facts.network import Address
from railcheck.judge.facts.pcie import PciDevice, path_of
from railcheck.tools import sysfs
from railcheck.tools.ip import Interface
from railcheck.tools.neighbour import Neighbour


class Port(Link):
    def __repr__(self) -> str:
        return f"Port({self.subject})"

    @fact
    def netdev(self) -> Interface:
        """The interface that carries the port's address: the declared one, or else the HCA's own."""
        self.require_link_mode()
        interfaces = self.node.network.interfaces
        names = [self.spec.netdev] if self.spec.netdev else [*self._gid_netdevs.values(), *self._own_netdevs]
        candidates = [interfaces[name] for name in names if name in interfaces]
        if not candidates:
            self.node.network.require_readable(names)
            reason = f"there is no interface {self.spec.netdev or 'for the port'}"
            raise NotChecked(reason, cause="ip-address-wrong", at=self.subject)
        return next((netdev for netdev in candidates if self._rail_addresses(netdev)), candidates[0])

    def require_own_netdev(self) -> None:
        """Not checked if the declared interface belongs to another declared HCA."""
        if self.spec.netdev in self._own_netdevs:
            return
        for other in self.node.spec.ports:
            owned = self._evidence.links_in(f"{keys.RDMA_DEVICES}/{other.hca}/device/net")
            if other.hca != self.spec.hca and self.spec.netdev in owned:
                reason = f"{self.spec.netdev} belongs to {other.hca}, not to {self.spec.hca}"
                raise NotChecked(reason, cause="hca-names-differ", at=self.subject)

    @fact
    def wires(self) -> list[Interface]:
        """The physical interfaces: a bond's members, or what lies under a VLAN."""
        interfaces, lower = self.node.network.interfaces, self.netdev
        if lower.kind not in (None, "bond"):
            lower = next((interfaces[name] for name in self._own_netdevs if name in interfaces), lower)
        master = interfaces.get(lower.master or "")
        bond = next((netdev for netdev in (lower, master) if netdev and netdev.kind == "bond"), None)
        return [netdev for netdev in interfaces.values() if netdev.master == bond.name] if bond else [lower]

    @property
    def disabled_interfaces(self) -> list[str]:
        # An InfiniBand port comes up without its IPoIB interface.
        if self.link_layer != "ethernet" or not (wires := if_known(lambda: self.wires)):
            return []
        bond = [self.netdev] if self.netdev.kind == "bond" else []
        return [netdev.name for netdev in (*bond, *wires) if not netdev.enabled]

    @fact
    def is_bond(self) -> bool:
        wires = if_known(lambda: self.wires) if self.link_layer == "ethernet" else None
        return "_bond_" in self.spec.hca or len(wires or ()) > 1

    @fact
    def connectors(self) -> list[Connector]:
        """A bond's RDMA device is one member's PCI function. The members that have a link each count."""
        own = Connector(keys.mlxlink(self.label))
        if not (if_known(lambda: self.is_bond) and self.pci and (wires := if_known(lambda: self.wires))):
            return [own]
        paths = {
            wire: path_of(self._evidence.link(f"{keys.NETDEVS}/{wire.name}/device") or "") for wire in wires
        }
        if not all(paths.values()):
            return [own]
        return [
            replace(own, member=wire.name)
            if path[-1] == self.pci
            else Connector(keys.mlxlink(self.label, wire.name), wire.name, PciDevice(self.node, path))
            for wire, path in paths.items()
            if wire.up
        ] or [own]

    @property
    def functions(self) -> list[PciDevice]:
        """On the PCI bus: the port's own, and those of its bond's other members."""
        return [self.pcie, *(each.function for each in self.connectors if each.function)]

    @fact
    def rate_gbps(self) -> float:
        self.require_active()
        if self.is_bond:  # sysfs gives the rate of one member.
            return sum(self.node.network.speed_gbps(wire.name) for wire in self.wires if wire.up)
        return self._evidence.parse_file(f"{self._port}/rate", sysfs.parse_rate_gbps)

    @property
    def mac(self) -> str | None:
        return if_known(lambda: self.netdev.mac) if self.spec.link_layer == "ethernet" else None

    @fact
    def address(self) -> Address | None:
        """The port's address on its rail. None on InfiniBand where the inventory asks for none."""
        self.require_active()
        planned = self.spec.cable.address if self.spec.cable else None
        if self.spec.link_layer == "infiniband" and not (planned or self.spec.subnet):
            return None
        if addresses := self._rail_addresses(self.netdev):
            return addresses[0]
        held = " and ".join(map(str, self.netdev.addresses)) or "no address"
        wanted = planned or (f"one in {self.spec.subnet}" if self.spec.subnet else "one")
        reason = f"{self.netdev.name} has {held}, expected {wanted}"
        raise NotChecked(reason, cause="ip-address-wrong", at=self.subject)

    @fact
    def gid_index(self) -> int | None:
        """Of the RoCE v2 GID for the port's address. None on InfiniBand."""
        if self.spec.link_layer == "infiniband" or not (address := self.address):
            return None
        odd = None
        for slot in self.gid_slots:
            try:
                if (
                    self._evidence.file(f"{self._port}/gid_attrs/types/{slot}") == "RoCE v2"
                    and self._evidence.parse_file(f"{self._port}/gids/{slot}", sysfs.parse_gid) == address.ip
                    and self._gid_netdevs.get(slot) == self.netdev.name
                ):
                    return slot
            except NotChecked as refusal:  # It matters only if no other slot has the address.
                odd = refusal
        if odd:
            raise odd
        self.require_own_netdev()
        reason = f"the port has no RoCE v2 GID for its address on {self.netdev.name}"
        raise NotChecked(reason, cause="gid-index-wrong", at=self.subject)

    @property
    def gid_slots(self) -> list[int]:
        """Those in use."""
        return sorted(map(int, self._evidence.files_in(f"{self._port}/gid_attrs/types")))

    @fact
    def neighbour(self) -> Neighbour:
        """The switch port at the other end. Of several, as on a bond, the planned one."""
        self.require_active()
        if self.spec.link_layer == "infiniband":
            if not self.guid:
                raise unreadable(f"{self._device}/node_guid could not be read")
            return self.node.discovery.neighbour(self.guid[2:], self.spec.number, self.label)
        heard = [each for wire in self.wires for each in self.node.network.neighbours(wire.name)]
        if not heard:
            raise NotChecked("the port hears no LLDP neighbour", cause="lldp-no-neighbour", at=self.subject)
        return next(filter(self.is_planned, heard), heard[0])

    def is_planned(self, neighbour: Neighbour) -> bool:
        """The plan may give a switch by its name, or by its chassis id or GUID."""
        cable = self.spec.cable
        names = filter(None, (neighbour.switch, neighbour.chassis_id))
        return (
            cable is not None
            and same_port(cable.port, neighbour.port)
            and any(same_switch(cable.switch, name) for name in names)
        )

    def raw_evidence(self) -> list[tuple[str, str]]:
        """Titles and texts about this port and its card alone."""
        transcript, wires = self._evidence.transcript, if_known(lambda: self.wires) or ()
        links = dict.fromkeys([keys.mlxlink(self.label), *(each.key for each in self.connectors)])
        pieces = [
            ("sysfs", self._evidence.listing(self._device)),
            *(if_known(lambda: self.pcie.raw_evidence()) or ()),
            ("mlxlink", "\n".join(filter(None, map(transcript, links)))),
            ("mlxlink-pcie", transcript(keys.mlxlink_pcie(self.card)) if self.pci else ""),
            ("mlxconfig", transcript(keys.mlxconfig(self.card)) if self.pci else ""),
            ("mlnx_qos", "\n".join(filter(None, (transcript(keys.qos(wire.name)) for wire in wires)))),
        ]
        return [(title, text) for title, text in pieces if text]

    def _rail_addresses(self, netdev: Interface) -> list[Address]:
        if self.spec.cable and self.spec.cable.address:
            return [held for held in netdev.addresses if held == self.spec.cable.address]
        subnet = self.spec.subnet
        addresses = [held for held in netdev.addresses if subnet is None or held.ip in subnet]
        return sorted(addresses, key=lambda address: address.version)

    @fact
    def _gid_netdevs(self) -> dict[int, str]:
        folder = f"{self._port}/gid_attrs/ndevs"
        slots = sorted(map(int, self._evidence.files_in(folder)))
        return {slot: self._evidence.file(f"{folder}/{slot}") for slot in slots}

    @property
    def _own_netdevs(self) -> list[str]:
        if self.is_software:
            return [self._evidence.file(f"{self._device}/parent")]
        names = sorted(self._evidence.links_in(f"{self._device}/device/net"))
        # A function with several ports has an interface for each, named in their order.
        has_several_ports = f"{self._device}/ports/2/state" in self._evidence.record.files
        return names[self.spec.number - 1 : self.spec.number] if has_several_ports else names
