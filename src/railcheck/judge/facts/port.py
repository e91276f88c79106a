"""A declared port's place in the network: its address, its GID and its switch."""

from functools import partial
from ipaddress import IPv4Interface

from railcheck.inventory.model import PortSpec
from railcheck.inventory.switch_names import same_port, same_switch
from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import keys, reads
from railcheck.judge.facts.caching import fact, if_known
from railcheck.judge.facts.evidence import unreadable
from railcheck.judge.facts.network import Address
from railcheck.judge.facts.port_link import PortLink
from railcheck.tools import sysfs
from railcheck.tools.neighbour import Neighbour


class HostPort(PortLink):
    """All that can be known of a port without the node's GPUs and other ports. `Port` adds the rest."""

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

    def require_address(self) -> None:
        """Not checked unless the port is active, and has the address that its rail asks for."""
        _ = self.address

    @property
    def rail_of_its_address(self) -> PortSpec | None:
        """Another rail, if the port's interface has an address in that one's subnet."""
        held = [address.ip for address in if_known(lambda: self.netdev.addresses) or ()]
        others = (rail for rail in self.node.spec.rails if rail.subnet != self.spec.subnet)
        return next((rail for rail in others if rail.subnet and any(ip in rail.subnet for ip in held)), None)

    @property
    def ipv4_address(self) -> IPv4Interface | None:
        """On Ethernet, where the kernel's ARP settings and filters bear on it."""
        _ = self.node.network.interfaces  # Without them, nothing is known of the subnets.
        address = if_known(lambda: self.address) if self.spec.link_layer == "ethernet" else None
        return address if isinstance(address, IPv4Interface) else None

    def shares_subnet(self, address: Address | None) -> bool:
        """Whether another interface of the node has an address in the same subnet as this one."""
        if address is None:
            return False
        others = (each for each in self.node.network.interfaces.values() if each.name != self.netdev.name)
        return any(held.network == address.network for each in others for held in each.addresses)

    @property
    def answers_arp_for_others(self) -> bool:
        network = self.node.network
        setting = partial(network.ipv4_setting, self.netdev.name)
        if network.is_in_vrf(self.netdev) or setting("arp_ignore") in (1, 2):
            return False
        # These two filters ask the routing table, so they work only with a table for each source.
        filters = setting("arp_filter") or setting("rp_filter") == 1
        return not (filters and self.address and network.routes_by_source(self.address))

    @property
    def strict_filter(self) -> str | None:
        """The setting under which the port needs its own route back to its subnet. A VRF gives it one."""
        network = self.node.network
        if network.is_in_vrf(self.netdev):
            return None
        names = ("rp_filter", "arp_filter")
        return next(
            (f"{name}=1" for name in names if network.ipv4_setting(self.netdev.name, name) == 1), None
        )

    @property
    def why_dropped(self) -> str | None:
        """Why the kernel ignores what the port receives from its subnet. None if it does not."""
        address = self.ipv4_address
        if not (address and self.shares_subnet(address) and (setting := self.strict_filter)):
            return None
        interfaces = self.node.network.reply_interfaces(address)
        if self.netdev.name in interfaces:
            return None
        way = " or ".join(interfaces) or "no interface"
        return f"{setting} drops what comes from {address.network}, since replies would leave by {way}"

    @property
    def gid_index(self) -> int | None:
        """Of the RoCE v2 GID for the port's address. None on InfiniBand."""
        if self.spec.link_layer == "ethernet" and not self.has_roce_v2_gid:
            reason = f"the port has no RoCE v2 GID for its address on {self.netdev.name}"
            raise NotChecked(reason, cause="gid-index-wrong", at=self.subject)
        return self._gid_slot

    @property
    def has_roce_v2_gid(self) -> bool:
        return self._gid_slot is not None

    @fact
    def _gid_slot(self) -> int | None:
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
        return None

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
            ("mlnx_qos", "\n".join(filter(None, (transcript(reads.qos(wire.name).key) for wire in wires)))),
        ]
        return [(title, text) for title, text in pieces if text]
