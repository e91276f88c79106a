"""Faults that last for one `with` block. Each is visible when the block starts, and gone when it ends."""

import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ipaddress import ip_interface
from typing import Literal

from lab.guests import Guests, run, wait_until
from lab.wiring import NODES, PORTS, Port

Direction = Literal["sending", "receiving", "both"]

_LLDPD_CONFIG = "/etc/lldpd.d/lab.conf"
_RESTART_LLDPD = (
    "sudo sh -ec 'pid=$(cat /run/lldpd.pid); kill $pid; while [ -e /proc/$pid ]; do sleep 0.1; done; lldpd'"
)
_UNDO_SETUP = """sudo sh -c '
    for table in 4700 4701; do ip rule del table $table; ip route flush table $table; done
    for name in all eth1 eth2; do
        sysctl net.ipv4.conf.$name.arp_ignore=0 net.ipv4.conf.$name.arp_announce=0
    done
'"""


class Faults(Guests):
    @contextmanager
    def disks(self, **mib_per_second: int) -> Iterator[None]:
        """Gives each of these nodes a /dev/nvme0n1 that holds nothing, and is no faster than its rate."""
        for node, rate in mib_per_second.items():
            self.ssh(node, f"sudo modprobe null_blk gb=1 mbps={rate} && sudo ln -s nullb0 /dev/nvme0n1")
        try:
            yield
        finally:
            self.ssh_all("sudo rm -f /dev/nvme0n1 && sudo modprobe -r null_blk")

    @contextmanager
    def wrong_mtu(self, node: str, hca: str, mtu: int = 1500) -> Iterator[None]:
        port = PORTS[node, hca]
        self.ssh(node, f"sudo ip link set {port.netdev} mtu {mtu}")
        try:
            yield
        finally:
            self.ssh(node, f"sudo ip link set {port.netdev} mtu {port.mtu}")

    @contextmanager
    def small_path_mtu(self, node: str, hca: str, mtu: int = 1500) -> Iterator[None]:
        """The switch port passes no large frames toward this guest. Those from it still pass.

        On a host with bridge netfilter, packets that allow it are fragmented instead of dropped.
        """
        port = PORTS[node, hca]
        run("ip", "link", "set", port.port, "mtu", str(mtu))
        try:
            yield
        finally:
            run("ip", "link", "set", port.port, "mtu", port.mtu)

    @contextmanager
    def port_down(self, node: str, hca: str) -> Iterator[None]:
        """The cable is pulled: the interface keeps its address and has no carrier."""
        port = PORTS[node, hca]
        try:
            self.set_carrier(port, up=False)
            yield
        finally:
            self.set_carrier(port, up=True)
            self.await_neighbour(port)

    @contextmanager
    def throttled_port(
        self, node: str, hca: str, direction: Direction = "both", mbps: float = 5
    ) -> Iterator[None]:
        """Slows what the guest sends or receives. It happens in the switch, so only bandwidth shows it."""
        port = PORTS[node, hca]
        _set_rate(port, direction, mbps)
        try:
            yield
        finally:
            _set_rate(port, direction, float(port.mbps))

    @contextmanager
    def throttled_rail(self, hca: str, direction: Direction = "both", mbps: float = 5) -> Iterator[None]:
        with ExitStack() as ports:
            for node in NODES:
                ports.enter_context(self.throttled_port(node, hca, direction, mbps))
            yield

    @contextmanager
    def duplicate_ip(self, node: str, hca: str, *, of: str) -> Iterator[None]:
        """The port has the address of node `of` on the same rail, instead of its own."""
        port = PORTS[node, hca]
        try:
            self._readdress(port, PORTS[of, hca].address)
            yield
        finally:
            self._readdress(port, port.address)

    @contextmanager
    def swapped_cables(self, first: tuple[str, str], second: tuple[str, str]) -> Iterator[None]:
        """Two (node, hca) ports are in each other's switch ports. Across rails that also cuts them off."""
        a, b = PORTS[first], PORTS[second]
        _exchange_switch_ports(a, b)
        try:
            self._relearn_neighbours({a: b, b: a})
            yield
        finally:
            _exchange_switch_ports(a, b)
            self._relearn_neighbours({a: a, b: b})

    @contextmanager
    def unconfigured(self) -> Iterator[None]:
        """The guests as delivered: rails down, no addresses, MTU 1500, lldpd naming ports by MAC address."""
        try:
            for node in NODES:
                self._reset_rails(node, configured=False)
            self.ssh_all(f"sudo sed -i /portidsubtype/s/^/#/ {_LLDPD_CONFIG} && {_RESTART_LLDPD}")
            yield
        finally:
            for node in NODES:
                self._reset_rails(node, configured=True)
            self.ssh_all(f"sudo sed -i /portidsubtype/s/^#// {_LLDPD_CONFIG} && {_RESTART_LLDPD}")
            for port in PORTS.values():
                self.await_neighbour(port)

    @contextmanager
    def cut_off(self, node: str) -> Iterator[None]:
        """Nothing reaches the guest or leaves it, as if it were down. It keeps its boot id and processes."""
        bridges = {f"mgmt-{node}": "management"} | {
            p.port: p.bridge for p in PORTS.values() if p.node == node
        }
        for tap in bridges:
            run("ip", "link", "set", tap, "nomaster")
        try:
            yield
        finally:
            for tap, bridge in bridges.items():
                run("ip", "link", "set", tap, "master", bridge)
            run("ip", "neighbour", "flush", "dev", "management")
            self.ssh_all("sudo ip neighbour flush all")

    @contextmanager
    def filtered_shared_subnet(self) -> Iterator[None]:
        """Both rails in the first one's subnet, with strict reverse-path filtering and no source routes."""
        first = PORTS[NODES[0], "rxe0"]
        moved = [port for port in PORTS.values() if port.bridge != first.bridge]
        conf = "sudo sysctl -q net.ipv4.conf.all.rp_filter"
        try:
            for port in moved:
                run("ip", "link", "set", port.port, "master", first.bridge)
                self._readdress(
                    port, str(ip_interface(first.address).ip + 100 + NODES.index(port.node)) + "/24"
                )
            self.ssh_all(f"{conf}=1")
            yield
        finally:
            self.ssh_all(f"{conf}=0 && {_UNDO_SETUP}")
            for port in moved:
                run("ip", "link", "set", port.port, "master", port.bridge)
                self._readdress(port, port.address)

    def _readdress(self, port: Port, address: str) -> None:
        self.ssh(
            port.node,
            _ip_batch(
                f"address flush dev {port.netdev} scope global", f"address add {address} dev {port.netdev}"
            ),
        )
        self.ssh_all(f"sudo ip neighbour flush dev {port.netdev}")

    def _relearn_neighbours(self, far_ends: dict[Port, Port]) -> None:
        """lldpd would list the old neighbour beside the new one for two minutes; a restart forgets it."""
        # The leaf announces a port's old name for a moment, so the restart waits for the new one.
        for port, far in far_ends.items():
            wait_until(
                lambda port=port, far=far: self.lldp_neighbours(port).count((far.switch, far.port)),
                f"{port.node} to hear {far.port}",
            )
        nodes = {port.node for port in far_ends}
        for node in nodes:
            self.ssh(node, _RESTART_LLDPD)
        for port in PORTS.values():
            if port.node in nodes:
                self.await_neighbour(port, far_ends.get(port))

    def _reset_rails(self, node: str, *, configured: bool) -> None:
        commands = []
        for port in (port for port in PORTS.values() if port.node == node):
            device = f"dev {port.netdev}"
            commands += [f"link set {device} down mtu 1500", f"address flush {device}"]
            if configured:
                commands += [f"link set {device} mtu {port.mtu} up", f"address add {port.address} {device}"]
        self.ssh(node, _ip_batch(*commands))


def _exchange_switch_ports(a: Port, b: Port) -> None:
    """A tap stays with its guest, so the two taps trade names and bridges."""
    for old, new in (a.port, "moving"), (b.port, a.port), ("moving", b.port):
        for prefix in "", "from-":
            run("ip", "link", "set", prefix + old, "down")
            run("ip", "link", "set", prefix + old, "name", prefix + new)
    for port in a, b:
        run("ip", "link", "set", f"from-{port.port}", "up")
        run("ip", "link", "set", port.port, "master", port.bridge, "up")


def _ip_batch(*commands: str) -> str:
    lines = shlex.quote("\n".join(commands))
    return f"echo {lines} | sudo ip -batch -"


def _set_rate(port: Port, direction: Direction, mbps: float) -> None:
    sending, receiving = f"from-{port.port}", port.port
    for device in {"sending": [sending], "receiving": [receiving], "both": [sending, receiving]}[direction]:
        run(*f"tc qdisc change dev {device} root tbf rate {mbps}mbit burst 128k limit 16m".split())
