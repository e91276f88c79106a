"""Which lines of a part's raw output decide each cause."""

import re

_LINK = r"LnkSta:|current_link_(?:speed|width)"
_AER = r"TOTAL_ERR_|CRC errors|Replays Since Reset|Rx Errors|CRC Error"
_XID = r"\bXid\b|RmInitAdapter|fallen off the bus"
_ECC = r"Uncorrectable|Double Bit|SRAM Threshold"
_STATE = r'phys_state|/state:|"?(?:Physical state|State|Status Opcode|Recommendation)"? *:'
_BER = r"BER|Physical Errors|Symbol Errors|symbol_error|port_rcv_errors"
_MODULE = (
    r"Module State|DataPath state|Module FW Fault|Fault|LOS|LOL|Temperature|Voltage|Rx Power|Tx Power|Bias"
)

_BY_CAUSE = {
    "pcie-downtrain": _LINK,
    "gpu-pcie-downtrain": r"LnkSta:.*Width x\d+ \(down|current_link_width",
    "pcie-errors": _AER,
    "hca-health": r"mlx5_core.*(?:health|synd|fatal)",
    "hca-missing": r"/state:|mlx5_core",
    "dimm-missing": r"^\s*Size:",
    "memory-errors": r"EDAC|Memory failure",
    "machine-check": r"mce:|Machine [Cc]heck|Hardware Error",
    "nvme-reset": r"nvme.*(?:reset|timeout|down)",
    "gpu-missing": rf"Attached GPUs|{_XID}",
    "gpu-off-bus": rf"Unable to determine the device handle|GPU is lost|{_XID}",
    "gpu-model-wrong": r"Product Name",
    "gpu-ecc-errors": rf"{_ECC}|{_XID}",
    "hbm-errors": r"RAM Correctable",
    "hbm-row-remap": r"Pending +:|Remapping Failure|Unrepairable",
    "gpu-xid": _XID,
    "gpu-needs-reset": r"Recovery Action|Reset Required +: (?:Yes|No)|requires reset",
    "inforom-corrupt": r"Image Version|infoROM",
    "gpu-thermal-throttle": r"Slowdown +:.*Active",
    "gpu-too-hot": r"GPU Current Temp",
    "gpu-power-capped": r"Current Power Limit +: \d",
    "mig-enabled": r"^ +Current +: (?:En|Dis)abled",
    "compute-mode": r"Compute Mode",
    "nvlink-down": r"Link \d+: <inactive>|Link 0\b",
    "fabric-state-bad": r"^ +(?:State|Status|Summary|Bandwidth) +:",
    "nvlink-clique-split": r"CliqueId|ClusterUUID",
    "port-down": _STATE,
    "link-rate-below-design": r'/rate:|"?(?:Speed|Width)"? *:',
    "link-flap": r"link_downed|link_error_recovery|Link Down Counter|Link Error Recovery",
    "link-errors": _BER,
    "link-fault": _STATE,
    "link-loopback": r"Loopback Mode",
    "dirty-optics": r"Rx Power",
    "transceiver-fault": _MODULE,
    "transceiver-hot": r"Temperature",
    "roce-flow-control-off": r"^\s*enabled|packet_seq_err|out_of_sequence",
    "roce-traffic-class-wrong": r"trust state|dscp:",
}
_PATTERNS = {cause: re.compile(pattern) for cause, pattern in _BY_CAUSE.items()}


def decides(cause: str | None, line: str) -> bool:
    """False for every line where a benchmark's figure decides."""
    return cause in _PATTERNS and _PATTERNS[cause].search(line) is not None


def has_deciding_lines(cause: str) -> bool:
    return cause in _PATTERNS
