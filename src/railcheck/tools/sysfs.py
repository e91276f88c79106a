"""The values of sysfs files for RDMA ports and PCI devices."""

import re
from ipaddress import IPv4Address, IPv6Address

from railcheck.tools import Unreadable
from railcheck.tools.shape import known_shape

ERROR_COUNTER_BITS = {
    "symbol_error": 16,
    "port_rcv_errors": 16,
    "port_xmit_discards": 16,
    "port_rcv_remote_physical_errors": 16,
    "VL15_dropped": 16,
    "link_downed": 8,
    "link_error_recovery": 8,
    "local_link_integrity_errors": 4,
    "excessive_buffer_overrun_errors": 4,
}
"""Under `counters/`, with their widths."""

LOSS_COUNTERS = (
    "out_of_sequence",
    "packet_seq_err",
    "local_ack_timeout_err",
    "implied_nak_seq_err",
    "duplicate_request",
    "rnr_nak_retry_err",
    "out_of_buffer",
    "roce_adp_retrans",
    "rx_icrc_encapsulated",
    "req_cqe_error",
    "resp_cqe_error",
)
"""Under `hw_counters/`: packets that were lost, damaged or sent again. Congestion notices are none."""

FLUSH_COUNTERS = {"req_cqe_error": "req_cqe_flush_error", "resp_cqe_error": "resp_cqe_flush_error"}
"""The part of each that is work cancelled as its queue pair closed, which is no loss."""

PCIE_GENERATIONS = {2.5: 1, 5.0: 2, 8.0: 3, 16.0: 4, 32.0: 5, 64.0: 6}
"""By GT/s."""

_PCI_ADDRESS = re.compile(r"(?:([0-9a-f]{4,8}):)?([0-9a-f]{2}:[0-9a-f]{2})(\.[0-7])?")


def pci_address(text: str) -> str:
    """Any tool's spelling as sysfs has it: `00000000:2F:00.0`, `2f:00.0` and `0000:2f:00` are one address."""
    match = _PCI_ADDRESS.fullmatch(text.strip().lower())
    if not match:
        raise Unreadable(f"{text!r} is not a PCI address")
    return f"{int(match[1] or '0', 16):04x}:{match[2]}{match[3] or '.0'}"


def parse_state(text: str) -> str:
    """`state` or `phys_state`, without its number: `ACTIVE`, `LinkUp`."""
    return _value(r"\d+: (\S.*)", text, "a port state")


def parse_rate_gbps(text: str) -> float:
    """A port that is down still reports some rate, so read its state first."""
    return float(_value(r"(\d+(?:\.\d+)?) Gb/sec \(.+\)", text, "a port rate"))


def parse_lid(text: str) -> int:
    return int(_value(r"0x([0-9a-f]{1,8})", text, "a LID"), 16)


def parse_guid(text: str) -> str:
    """`node_guid` as sixteen hex digits, which is how fabric discovery names a node."""
    return _value(r"((?:[0-9a-f]{4}:){3}[0-9a-f]{4})", text, "a GUID").replace(":", "")


def parse_gid(text: str) -> IPv4Address | IPv6Address | None:
    """The IP address that a RoCE GID stands for; None for an unused slot."""
    with known_shape("GID"):
        gid = IPv6Address(bytes.fromhex(text.replace(":", "")))
    return None if gid.is_unspecified else gid.ipv4_mapped or gid


def parse_counter(text: str) -> int | None:
    return None if text.startswith("N/A") else int(_value(r"(\d{1,20})", text, "a counter"))


def is_saturated(counter: str, value: int) -> bool:
    """A counter at its maximum stops rising, so an unchanged value proves nothing."""
    return counter in ERROR_COUNTER_BITS and value == 2 ** ERROR_COUNTER_BITS[counter] - 1


def parse_link_speed_gts(text: str) -> float | None:
    """A key of `PCIE_GENERATIONS`; None where the link is hidden, as in a virtual machine."""
    if not text.strip() or text.startswith("Unknown"):
        return None
    return float(_value(r"(2\.5|5|8|16|32|64)(?:\.0)? GT/s(?: PCIe)?", text, "a PCIe speed"))


def parse_link_width(text: str) -> int | None:
    """None for the 0, 63 and 255 that hidden or absent links report."""
    width = int(_value(r"(\d{1,3})", text, "a PCIe width"))
    return width if 1 <= width <= 32 else None


def parse_aer_total(text: str) -> int:
    """The total of `aer_dev_correctable`, `aer_dev_nonfatal` or `aer_dev_fatal`."""
    return int(_value(r"TOTAL_ERR_\w+ (\d{1,20})", text.strip().rpartition("\n")[2], "an AER total"))


def _value(pattern: str, text: str, meaning: str) -> str:
    match = re.fullmatch(pattern, text.strip())
    if not match:
        raise Unreadable(f"{text[:80]!r} is not {meaning}")
    return match[1]
