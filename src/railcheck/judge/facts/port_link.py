"""A declared port's link: its state, rate, counters, signal and interfaces."""

from contextlib import suppress
from dataclasses import replace

from railcheck.inventory.schema import RDMA_MTUS
from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import keys
from railcheck.judge.facts.caching import fact, if_known
from railcheck.judge.facts.connector import Connector, read_link
from railcheck.judge.facts.evidence import unreadable
from railcheck.judge.facts.host import path_of
from railcheck.judge.facts.network import Address
from railcheck.judge.facts.pcie import PciDevice
from railcheck.judge.facts.port_card import PortCard
from railcheck.tools import mlxlink, sysfs
from railcheck.tools.ip import Interface

FULL_MEMBER = 0x8000
_UNPLUGGED = "1024"
_COUNTERS = frozenset((*sysfs.ERROR_COUNTER_BITS, *sysfs.LOSS_COUNTERS, *sysfs.FLUSH_COUNTERS.values()))
_MTU_HEADROOM_BYTES = 96
_SIGNAL_LIMITS = ("symbol_ber", "effective_ber", "raw_ber", "optics_spread_db")


class PortLink(PortCard):
    def require_readable_signal(self) -> None:
        """A default limit asks nothing of another vendor's card. One in the inventory does."""
        platform = self.node.platform
        given = (key for key in _SIGNAL_LIMITS if platform.limit_sources.get(key, "").startswith("inventory"))
        declared = next((key for key in given if getattr(platform.limits, key) is not None), None)
        self.require_mellanox(f"limits.{declared}" if declared else "")
        self.require_active()

    @property
    def members_on_card(self) -> dict[str, int]:
        """The `number_on_card` of its bond's other members on the same card, by interface."""
        others = ((each.member, each.function) for each in self.connectors if each.function)
        return {
            name: int(function.address[-1]) + 1 for name, function in others if function.card == self.card
        }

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
        room -= _MTU_HEADROOM_BYTES if self.spec.link_layer == "ethernet" else 0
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

    @property
    def _mlxlink(self) -> mlxlink.Link:
        return read_link(self._evidence, keys.mlxlink(self.label))
