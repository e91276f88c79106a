"""An RDMA device's folder in sysfs."""

from functools import partial

from railcheck.simulator.files.tree import Folder, Symlink
from railcheck.simulator.model.node import Hca, Port
from railcheck.simulator.model.products import lanes

_GID_SLOTS = tuple(map(str, range(8)))
_NO_GID = ":".join(["0000"] * 8)
_STATES = {"DOWN": "1: DOWN", "INIT": "2: INIT", "ACTIVE": "4: ACTIVE"}
_COUNTER_BITS = {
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
_HARDWARE_COUNTERS = (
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
    "req_cqe_flush_error",
    "resp_cqe_flush_error",
    "np_cnp_sent",
    "np_ecn_marked_roce_packets",
    "rp_cnp_handled",
    "rp_cnp_ignored",
)


def guid_text(guid: int) -> str:
    return guid.to_bytes(8, "big").hex(":", 2)


def device_folder(hca: Hca) -> Folder:
    return {
        "fw_ver": hca.card.firmware,
        "board_id": hca.card.board_id,
        "hca_type": f"MT{hca.card.kind.device_id}",
        "node_guid": guid_text(hca.guid),
        "sys_image_guid": guid_text(hca.card.ports[0].guid),
        "node_desc": f"{hca.node.hostname} {hca.name}",
        "node_type": "1: CA",
        "device": Symlink(hca.pci.sysfs_path),
        "ports": {str(port.number): partial(_port_folder, port) for port in hca.ports},
    }


def _port_folder(port: Port) -> Folder:
    # A port that is down shows the driver's starting value, and a bond shows one member's.
    rate = port.rate_gbps / port.bond_size if port.link_up else 40
    count, speed = lanes(rate)
    infiniband = port.link_layer == "infiniband"
    gids = {str(index): gid for index, gid in port.gids.items()}
    unused: Folder = dict.fromkeys(_GID_SLOTS)
    netdev = None if infiniband or port.netdev is None else port.netdev.name
    return {
        "state": _STATES[port.state],
        "phys_state": "5: LinkUp" if port.link_up else "2: Polling" if port.enabled else "3: Disabled",
        "rate": f"{rate:g} Gb/sec ({count}X {speed})",
        "link_layer": "InfiniBand" if infiniband else "Ethernet",
        "lid": f"{port.lid:#x}",
        "sm_lid": "0x1" if infiniband and port.state == "ACTIVE" else "0x0",
        "pkeys": {str(index): f"{key:#06x}" for index, key in enumerate((*port.pkeys, 0))},
        "gids": {
            **dict.fromkeys(_GID_SLOTS, _NO_GID),
            **{index: gid.address.packed.hex(":", 2) for index, gid in gids.items()},
        },
        "gid_attrs": {
            "types": {**unused, **{index: gid.type for index, gid in gids.items()}},
            "ndevs": {**unused, **dict.fromkeys(gids, netdev)},
        },
        "counters": lambda: {
            name: str(min(port.counters.get(name, 0), 2**bits - 1)) for name, bits in _COUNTER_BITS.items()
        },
        "hw_counters": lambda: {name: str(port.counters.get(name, 0)) for name in _HARDWARE_COUNTERS},
    }
