"""One declared port: its card, its link, its interface and its switch."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from ipaddress import IPv4Interface

from railcheck.inventory.model import PortSpec
from railcheck.inventory.schema import RDMA_MTUS
from railcheck.inventory.switch_names import same_port, same_switch
from railcheck.judge.checking import NotApplicable, NotChecked
from railcheck.judge.facts import keys, reads
from railcheck.judge.facts.caching import fact, if_known
from railcheck.judge.facts.connector import Connector, read_link
from railcheck.judge.facts.evidence import unreadable
from railcheck.judge.facts.host import Host, path_of, rdma_modules
from railcheck.judge.facts.network import Address
from railcheck.judge.facts.pcie import PciDevice
from railcheck.judge.subject import Subject
from railcheck.tools import mlxconfig, mlxlink, sysfs
from railcheck.tools.ip import Interface
from railcheck.tools.neighbour import Neighbour

FULL_MEMBER = 0x8000
_UNPLUGGED = "1024"
_COUNTERS = frozenset((*sysfs.ERROR_COUNTER_BITS, *sysfs.LOSS_COUNTERS, *sysfs.FLUSH_COUNTERS.values()))
_ROCE_HEADER_BYTES = 96
_SIGNAL_LIMITS = ("symbol_ber", "effective_ber", "raw_ber", "optics_spread_db")
_MELLANOX = "0x15b3"
_MODELS = {
    "MT4115": "ConnectX-4",
    "MT4117": "ConnectX-4 Lx",
    "MT4119": "ConnectX-5",
    "MT4121": "ConnectX-5 Ex",
    "MT4123": "ConnectX-6",
    "MT4125": "ConnectX-6 Dx",
    "MT4127": "ConnectX-6 Lx",
    "MT4129": "ConnectX-7",
    "MT4131": "ConnectX-8",
    "MT41686": "BlueField-2",
    "MT41692": "BlueField-3",
}


class HostPort:
    """All that can be known of a port without the node's GPUs and other ports. `Port` adds the rest."""

    def __init__(self, node: Host, spec: PortSpec) -> None:
        self.node = node
        self.spec = spec
        self.label = spec.label
        self.subject = Subject(node.name, spec.label)
        self._evidence = node.evidence
        self._device = f"{keys.RDMA_DEVICES}/{spec.hca}"
        self._port = f"{self._device}/ports/{spec.number}"

    @fact
    def exists(self) -> bool:
        if self._evidence.optional_file(f"{self._port}/state") is not None:
            return True
        loaded = if_known(lambda: self.node.modules)
        if loaded is not None and (
            absent := [name for name in rdma_modules(self.spec) if name not in loaded]
        ):
            raise NotChecked(f"the kernel module {absent[0]} is not loaded", cause="module-missing")
        for hca in self._evidence.links_in(keys.RDMA_DEVICES):
            self._evidence.link(f"{keys.RDMA_DEVICES}/{hca}")
        return False

    def require_present(self) -> None:
        if not self.exists:
            raise NotChecked("the HCA is missing", cause="hca-missing", at=self.subject)

    @fact
    def is_software(self) -> bool:
        """Soft-RoCE, which has no PCI device, firmware or cable of its own."""
        self.require_present()
        return f"{self._device}/parent" in self._evidence.record.files

    @fact
    def pcie(self) -> PciDevice:
        if self.is_software:
            raise NotApplicable("Soft-RoCE has no PCI device")
        if path := self.node.pcie_path_of(self.spec.hca):
            return PciDevice(self.node, path)
        raise unreadable(f"{self._device}/device leads to no PCI device")

    @property
    def pci(self) -> str | None:
        """None for Soft-RoCE, and for a missing HCA."""
        return if_known(lambda: self.pcie.address)

    @property
    def pcie_path(self) -> list[str]:
        """Addresses from the root port down to the device."""
        return [] if self.is_software else self.pcie.path

    @property
    def narrow_hops(self) -> list[str]:
        """The PCIe links that trained below what both their ends can do."""
        return [] if self.is_software else [str(hop) for hop in self.pcie.hops if hop.is_degraded]

    @property
    def local_cpus(self) -> str:
        return self._optional("device/local_cpulist") or ""

    @property
    def is_mellanox(self) -> bool:
        return not self.is_software and self._optional("device/vendor") in (_MELLANOX, None)

    def require_mellanox(self, declared: str = "") -> None:
        """`declared` is the key of the inventory, if any, that only NVIDIA's tools can check."""
        if self.is_software:
            raise NotApplicable("Soft-RoCE has no firmware or cable of its own")
        if self.is_mellanox:
            return
        reason = "only NVIDIA's HCAs answer the Mellanox tools"
        if declared:
            raise unreadable(f"the inventory declares `{declared}`, but {reason}")
        raise NotApplicable(reason)

    def require_readable_signal(self) -> None:
        """A default limit asks nothing of another vendor's card. One in the inventory does."""
        platform = self.node.platform
        given = (key for key in _SIGNAL_LIMITS if platform.limit_sources.get(key, "").startswith("inventory"))
        declared = next((key for key in given if getattr(platform.limits, key) is not None), None)
        self.require_mellanox(f"limits.{declared}" if declared else "")
        self.require_active()

    @property
    def card(self) -> str:
        """The PCI address without its function, which the ports of one card share."""
        return self.pcie.card

    @property
    def number_on_card(self) -> int:
        """Most dual-port cards give each port a function of its own."""
        return int(self.pcie.address[-1]) + self.spec.number

    @fact
    def link_type(self) -> mlxconfig.LinkType:
        """The firmware's setting."""
        self.require_mellanox()
        return self.link_type_at(self.number_on_card)

    def link_type_at(self, number: int) -> mlxconfig.LinkType:
        """Of any port of the same card."""
        ports = self._evidence.parse(keys.mlxconfig(self.card), mlxconfig.parse, any_exit=True)
        if not ports:
            raise NotApplicable("the card has one link mode only")
        if number not in ports:
            raise unreadable(f"the firmware's settings have no LINK_TYPE_P{number}")
        return ports[number]

    @property
    def members_on_card(self) -> dict[str, int]:
        """The `number_on_card` of its bond's other members on the same card, by interface."""
        others = ((each.member, each.function) for each in self.connectors if each.function)
        return {
            name: int(function.address[-1]) + 1 for name, function in others if function.card == self.card
        }

    @property
    def model(self) -> str | None:
        hca_type = self._optional("hca_type")
        return _MODELS.get(hca_type or "", hca_type)

    @property
    def board_id(self) -> str | None:
        return self._optional("board_id")

    @property
    def firmware(self) -> str | None:
        return self._optional("fw_ver") if if_known(lambda: not self.is_software) else None

    @property
    def guid(self) -> str | None:
        guid = if_known(lambda: self._evidence.parse_file(f"{self._device}/node_guid", sysfs.parse_guid))
        return guid and f"0x{guid}"

    @property
    def part_number(self) -> str | None:
        return details.part_number if (details := if_known(lambda: self.pcie.details)) else None

    @property
    def serial(self) -> str | None:
        return details.serial if (details := if_known(lambda: self.pcie.details)) else None

    @property
    def slot(self) -> str | None:
        return if_known(lambda: self.pcie.slot)

    @fact
    def link_layer(self) -> str:
        """`ethernet` or `infiniband`."""
        self.require_present()
        return self._evidence.file(f"{self._port}/link_layer").lower()

    def require_link_mode(self) -> None:
        if self.link_layer != self.spec.link_layer:
            reason = f"the port is in {self.link_layer} mode"
            raise NotChecked(reason, cause="link-mode-wrong", at=self.subject)

    @fact
    def state(self) -> str:
        """`ACTIVE`, `INIT`, `DOWN`."""
        self.require_present()
        return self._evidence.parse_file(f"{self._port}/state", sysfs.parse_state)

    @property
    def physical_state(self) -> str:
        """`LinkUp`, `Polling`, `Disabled`."""
        return self._evidence.parse_file(f"{self._port}/phys_state", sysfs.parse_state)

    @property
    def is_active(self) -> bool:
        return self.state == "ACTIVE"

    @property
    def awaits_subnet_manager(self) -> bool:
        return self.link_layer == "infiniband" and self.state in ("INIT", "ARMED")

    def require_active(self) -> None:
        """Not checked unless the HCA is there, in the declared link mode, and up."""
        _ = self._usable

    @fact
    def _usable(self) -> None:
        self.require_link_mode()
        if self.awaits_subnet_manager:
            raise NotChecked("the port has no subnet manager", cause="no-subnet-manager", at=self.subject)
        if not self.is_active:
            if names := self.disabled_interfaces:
                raise NotChecked(
                    f"{' and '.join(names)} is set down", cause="interface-down", at=self.subject
                )
            raise NotChecked("the port is down", cause="port-down", at=self.subject)

    @fact
    def rdma_mtu(self) -> int:
        self.require_active()
        if not if_known(lambda: self.node.network.verbs_ports) and "ib_uverbs" not in self.node.modules:
            raise NotChecked("the kernel module ib_uverbs is not loaded", cause="module-missing")
        port = self.node.network.verbs_ports.get((self.spec.hca, self.spec.number))
        if port is None or port.active_mtu is None:
            raise unreadable("ibv_devinfo gives no active MTU for the port")
        return port.active_mtu

    @property
    def design_rdma_mtu(self) -> int:
        """The largest RDMA MTU that fits the fabric's. RoCE first takes off its headers."""
        room = self.node.fabric.mtu
        room -= _ROCE_HEADER_BYTES if self.spec.link_layer == "ethernet" else 0
        return max((mtu for mtu in RDMA_MTUS if mtu <= room), default=min(RDMA_MTUS))

    @property
    def lid(self) -> int:
        return self._evidence.parse_file(f"{self._port}/lid", sysfs.parse_lid)

    @property
    def subnet_identity(self) -> tuple[int, str]:
        """The subnet manager's LID and the subnet's prefix."""
        prefix = (self._evidence.optional_file(f"{self._port}/gids/0") or "")[:19]
        return self._evidence.parse_file(f"{self._port}/sm_lid", sysfs.parse_lid), prefix

    @property
    def pkey_index(self) -> int | None:
        """Where the port holds the rail's partition key. None when the rail declares none."""
        if self.partition and not self.is_in_partition:
            reason = f"the port is not a full member of partition {self.partition}"
            raise NotChecked(reason, cause="pkey-index-wrong", at=self.subject)
        return self._pkey_slot if self.partition else None

    @property
    def partition(self) -> str | None:
        """The rail's partition key as a full member holds it. Two limited members cannot talk."""
        return None if self.spec.pkey is None else f"{self.spec.pkey | FULL_MEMBER:#06x}"

    @property
    def is_in_partition(self) -> bool:
        return self.partition is None or self._pkey_slot is not None

    @property
    def pkey_in_use(self) -> str | None:
        """The key that transfers carry: the rail's, or else the port's first. None on Ethernet."""
        if self.spec.link_layer != "infiniband":
            return None
        return self._evidence.file(f"{self._port}/pkeys/{self.pkey_index or 0}")

    @fact
    def _pkey_slot(self) -> int | None:
        self.require_active()
        folder = f"{self._port}/pkeys"
        if not (slots := sorted(map(int, self._evidence.files_in(folder)))):
            raise unreadable(f"{folder} could not be read")
        return next(
            (slot for slot in slots if self._evidence.file(f"{folder}/{slot}") == self.partition), None
        )

    @fact
    def counter_files(self) -> dict[str, str]:
        """The paths of the error counters that the port has, by name."""
        self.require_present()
        return {
            name: f"{folder}/{name}"
            for folder in (f"{self._port}/hw_counters", f"{self._port}/counters")
            for name in self._evidence.files_in(folder)
            if name in _COUNTERS
        }

    @fact
    def error_counters(self) -> dict[str, int]:
        """Link errors and lost packets since the driver was loaded, as far as they could be read."""
        counters = {}
        for name, path in self.counter_files.items():
            with suppress(NotChecked):
                counters[name] = self._evidence.parse_file(path, sysfs.parse_counter)
        if known := {name: count for name, count in counters.items() if count is not None}:
            return known
        raise unreadable("the port shows no error counters")

    @property
    def link_quality(self) -> mlxlink.Link:
        self.require_readable_signal()
        return self._mlxlink

    @property
    def is_unplugged(self) -> bool:
        """Whether the firmware finds no cable in the port."""
        return if_known(lambda: self._mlxlink.text("Status Opcode")) == _UNPLUGGED

    @property
    def cable_serial(self) -> str | None:
        return if_known(lambda: self._mlxlink.cable_serial)

    def module_field(self, name: str) -> str | None:
        """Of the optical module or cable, as mlxlink names it."""
        return if_known(lambda: self._mlxlink.text(name))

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
        """Those under the port that are set down."""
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

    def _optional(self, name: str) -> str | None:
        if self.node.lost:
            return None
        return (self._evidence.optional_file(f"{self._device}/{name}") or "").strip() or None

    @property
    def _mlxlink(self) -> mlxlink.Link:
        return read_link(self._evidence, keys.mlxlink(self.label))
