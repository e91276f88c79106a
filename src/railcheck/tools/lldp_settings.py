"""What a node itself advertises through LLDP: lldpd's settings and lldpad's, which have nothing in common."""

import re

from railcheck.tools import Argv, Unreadable

LLDPD_ARGV: Argv = ("lldpcli", "-f", "keyvalue", "show", "configuration")
LLDPD_IFNAME_ARGV: Argv = ("lldpcli", "configure", "lldp", "portidsubtype", "ifname")


def parse_lldpd_port_ids(text: str) -> str:
    """`ifname`, `macaddress`, or `unknown` for lldpd's default."""
    if match := re.search(r"(?m)^configuration\.config\.lldp.portid.type=(.+)$", text):
        return match[1].strip()
    raise Unreadable(f"lldpcli printed no port id type: {text.strip()[:200]!r}")


def lldpad_status_argv(interface: str) -> Argv:
    return ("lldptool", "get-lldp", "-i", interface, "adminStatus")


def lldpad_own_argv(interface: str) -> Argv:
    return ("lldptool", "-t", "-i", interface)


def lldpad_enable_argvs(interface: str) -> tuple[Argv, ...]:
    return (
        ("lldptool", "set-lldp", "-i", interface, "adminStatus=rxtx"),
        ("lldptool", "-T", "-i", interface, "-V", "sysName", "enableTx=yes"),
        ("lldptool", "-T", "-i", interface, "-V", "portID", "subtype=PORT_ID_INTERFACE_NAME"),
    )


def parse_lldpad_status(text: str) -> str:
    """`rxtx`, `rx`, `tx` or `disabled`."""
    if match := re.search(r"adminStatus=(\w+)", text):
        return match[1]
    raise Unreadable(f"lldptool printed no status: {text.strip()[:200]!r}")
