"""ping (iputils): whether packets of the full MTU cross a path whole."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Literal

from railcheck.tools import Argv, Unreadable

Result = Literal["replied", "too-big-locally", "no-reply"]

_HEADER_BYTES = {4: 20 + 8, 6: 40 + 8}
_SUMMARY = re.compile(r"\d+ packets transmitted, (\d{1,9}) received,")


def argv(interface: str, peer: str | IPv4Address | IPv6Address, mtu: int) -> Argv:
    """Packets of exactly `mtu` bytes that may not be fragmented. Three, since ARP can cost the first."""
    version = ip_address(peer).version
    timing = ("-c", "3", "-i", "0.2", "-W", "2")
    packet = ("-M", "do", "-s", str(mtu - _HEADER_BYTES[version]))
    return ("ping", f"-{version}", "-n", *timing, *packet, "-I", interface, str(peer))


def parse(text: str) -> Result:
    """Give it both streams: local errors go to stderr."""
    summary = _SUMMARY.search(text)
    if summary and int(summary[1]) > 0:
        return "replied"
    lowered = text.lower()
    # Once a router has objected, the kernel refuses the next packets itself; the path is still the cause.
    router_objected = "frag needed" in lowered or "packet too big" in lowered
    if "message too long" in lowered and not router_objected:
        return "too-big-locally"
    if summary or "network is unreachable" in lowered:
        return "no-reply"
    raise Unreadable(f"ping printed no result: {text.strip()[-200:]!r}")
