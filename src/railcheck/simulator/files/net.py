"""A network interface's folder in sysfs."""

from railcheck.simulator.files.tree import Folder, Symlink
from railcheck.simulator.model.interfaces import Interface


def interface_folder(interface: Interface, others: list[Interface]) -> Folder:
    netdev, port = interface.netdev, interface.port
    gbps = port.rate_gbps / (port.bond_size if interface.is_member else 1) if port else 10
    folder: Folder = {
        "mtu": str(netdev.mtu),
        "address": netdev.mac,
        "type": "32" if interface.infiniband else "1",
        "operstate": "up" if interface.carrier else "down",
        "carrier": str(int(interface.carrier)) if netdev.up else None,
        "speed": str(int(gbps * 1000) if interface.carrier else -1) if netdev.up else None,
        "dev_port": str(port.number - 1 if port else 0),
    }
    if interface.pci:
        folder["device"] = Symlink(interface.pci.sysfs_path)
    if interface.is_bond:
        folder["bonding"] = {"slaves": " ".join(netdev.members), "mode": "802.3ad 4"}
    for other in others if netdev.members else ():
        if other.netdev is netdev and other.is_bond != interface.is_bond:
            folder["master" if other.is_bond else f"lower_{other.name}"] = Symlink(other.sysfs_path)
    return folder
