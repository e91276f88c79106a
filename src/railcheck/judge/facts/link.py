"""A declared port as the RDMA stack sees it: its state, partitions, counters and signal quality."""

from contextlib import suppress

from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import keys
from railcheck.judge.facts.caching import fact, if_known
from railcheck.judge.facts.connector import read_link
from railcheck.judge.facts.evidence import unreadable
from railcheck.judge.facts.hca import Hca
from railcheck.tools import mlxlink, sysfs

FULL_MEMBER = 0x8000
_UNPLUGGED = "1024"
_COUNTERS = frozenset((*sysfs.ERROR_COUNTER_BITS, *sysfs.LOSS_COUNTERS, *sysfs.FLUSH_COUNTERS.values()))


class Link(Hca):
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

    @property
    def disabled_interfaces(self) -> list[str]:
        """Those under the port that are set down. Only a `Port` knows its interfaces."""
        return []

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
    def lid(self) -> int:
        return self._evidence.parse_file(f"{self._port}/lid", sysfs.parse_lid)

    @property
    def subnet_identity(self) -> tuple[int, str]:
        """The subnet manager's LID and the subnet's prefix."""
        prefix = (self._evidence.optional_file(f"{self._port}/gids/0") or "")[:19]
        return self._evidence.parse_file(f"{self._port}/sm_lid", sysfs.parse_lid), prefix

    @fact
    def pkey_index(self) -> int | None:
        """Where the port holds the rail's partition key. None when the rail declares none."""
        if self.spec.pkey is None:
            return None
        self.require_active()
        # Two limited members cannot talk to each other.
        wanted, folder = f"{self.spec.pkey | FULL_MEMBER:#06x}", f"{self._port}/pkeys"
        slots = sorted(map(int, self._evidence.files_in(folder)))
        if not slots:
            raise unreadable(f"{folder} could not be read")
        for slot in slots:
            if self._evidence.file(f"{folder}/{slot}") == wanted:
                return slot
        reason = f"the port is not a full member of partition {wanted}"
        raise NotChecked(reason, cause="pkey-index-wrong", at=self.subject)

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
        self.require_mellanox()
        self.require_active()
        return self._mlxlink

    @property
    def is_unplugged(self) -> bool:
        """Whether the firmware finds no cable in the port."""
        return if_known(lambda: self._mlxlink.text("Status Opcode")) == _UNPLUGGED

    @property
    def cable_serial(self) -> str | None:
        return if_known(lambda: self._mlxlink.cable_serial)

    @property
    def _mlxlink(self) -> mlxlink.Link:
        return read_link(self._evidence, keys.mlxlink(self.label))
