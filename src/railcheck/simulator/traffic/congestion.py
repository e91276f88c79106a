"""What RoCE's congestion control and flow control count when a port is sent more than it can take."""

from collections.abc import Sequence

from railcheck.simulator.model.node import Port
from railcheck.simulator.traffic.flow import Flow

_MARKS, _CNPS = 900_000, 60_000
_PAUSES_AT_THE_START, _PAUSES_THROUGHOUT = 40, 2_000_000
_LOST_AT_THE_START, _LOST_THROUGHOUT = 1700, 400_000
_LEFT_AFTER_RETRANSMISSIONS = 0.6


def congest(flows: Sequence[Flow]) -> float:
    """Raises the counters of all ends, and gives the share of the receiver's rate that is left."""
    receiver, marks = flows[0].receiver.port, flows[0].receiver.leaf.marks_ecn
    share = receiver.incast_share
    if receiver.link_layer != "ethernet":
        return share
    notifies = marks and receiver.sends_cnps
    receiver.counters.update(np_ecn_marked_roce_packets=_MARKS * marks, np_cnp_sent=_CNPS * notifies)
    for flow in flows:
        sender = flow.sender.port
        sender.counters["rp_cnp_handled" if sender.obeys_cnps else "rp_cnp_ignored"] += _CNPS * notifies
        slows_down = notifies and sender.obeys_cnps
        if flow.sender.leaf.pauses and _takes_pauses(sender):
            sender.counters["pauses"] += _PAUSES_AT_THE_START if slows_down else _PAUSES_THROUGHOUT
            continue
        lost = _LOST_AT_THE_START if slows_down else _LOST_THROUGHOUT
        sender.counters["packet_seq_err"] += lost
        receiver.counters["out_of_sequence"] += lost
        share = share if slows_down else min(share, _LEFT_AFTER_RETRANSMISSIONS)
    return share


def _takes_pauses(port: Port) -> bool:
    return bool(port.netdev and port.netdev.qos.lossless)
