"""What each command that changes a node is for, and how it is undone."""

DISABLE_PORT = "ibportstate {lid} {port} disable"

_RESET = "Nothing to undo"
_BY_START = {
    DISABLE_PORT: (
        "keeps jobs off the port until it is mended",
        "To undo: mlxfwreset -d {pci} -l 3 reset, or reboot",
    ),
    "mlxfwreset": ("restarts the card and retrains its links; all its ports drop for a minute", _RESET),
    "nvidia-smi --gpu-reset": ("restarts the GPU; end all that uses it first", _RESET),
    "mlxconfig -d {pci} set": ("stops forcing relaxed ordering from the next boot", "To undo: set it to 1"),
    "modprobe": ("loads the module until the next boot", "To undo: modprobe -r"),
    "systemctl enable": ("starts the service now and at each boot", "To undo: systemctl disable --now"),
    "nvidia-smi -mig": ("turns MIG off on all GPUs and ends its instances", "To undo: nvidia-smi -mig 1"),
    "nvidia-smi -c": ("lets any process use the GPUs", "To undo: nvidia-smi -c with the former mode"),
    "nvidia-smi -e": ("turns ECC on from the next reset", "To undo: nvidia-smi -e 0"),
    "nvidia-smi -i {gpu} -rgc": ("unlocks the clocks", "To undo: -lgc with the former values"),
    "nvidia-smi -i {gpu} -rac": ("resets the application clocks", "To undo: -ac with the former values"),
    "ip link set dev {netdev} up": ("enables the interface", "To undo: ip link set dev {netdev} down"),
    "ip link set dev {netdev} mtu": (
        "sets the MTU until the next boot; the link may drop",
        "To undo: mtu {mtu_now}",
    ),
    "mlxlink -d {pci} --loopback": ("ends the loopback test and retrains the link", "To undo: --loopback PH"),
    "sysctl -w": ("lets each rail answer ARP only for its own address", "To undo: set both to 0"),
    "setpci": ("clears ACS on the bridge until the next boot", "To undo: reboot"),
}


def explanation(template: str) -> str:
    """To follow the command's comment. Empty for one that only reads."""
    found = (told for start, told in _BY_START.items() if template.startswith(start))
    return next((f": {purpose}. {undoing}" for purpose, undoing in found), "")
