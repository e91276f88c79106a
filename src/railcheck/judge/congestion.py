"""What a RoCE port counted while several ports sent to one. A counter that is absent is not zero."""

import re
from collections import Counter
from dataclasses import replace
from functools import cached_property, partial

from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import Port, keys, reads
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.evidence import OR_OUT_OF_SCOPE, Evidence, unreadable
from railcheck.judge.records import NodeRecord
from railcheck.remote.protocol import Command
from railcheck.tools import ethtool, sysfs

MARKS, CNPS_SENT = "np_ecn_marked_roce_packets", "np_cnp_sent"
CNPS_OBEYED, CNPS_IGNORED = "rp_cnp_handled", "rp_cnp_ignored"
_RESENT = ("packet_seq_err", "local_ack_timeout_err", "roce_adp_retrans")
_PAUSES = re.compile(r"rx_(?:prio\d|global)_pause")
_DISCARDS = re.compile(r"rx_discards_phy|rx_prio\d_(?:discards|buf_discard|cong_discard)")
_STORMS = re.compile(r"tx_pause_storm_error_events")


def sources(port: Port) -> tuple[list[str], dict[str, Command]]:
    """The files and commands that hold its counters."""
    files = [_path(port, name) for name in (MARKS, CNPS_SENT, CNPS_OBEYED, CNPS_IGNORED, *_RESENT)]
    of_wires = [reads.statistics(wire.name) for wire in if_known(lambda: port.wires) or ()]
    return files, {read.key: replace(read.command(), thin=ethtool.THIN) for read in of_wires}


def _path(port: Port, counter: str) -> str:
    return f"{keys.RDMA_DEVICES}/{port.spec.hca}/ports/{port.spec.number}/hw_counters/{counter}"


class Rise:
    """Of one port, in one attempt."""

    def __init__(self, port: Port, readings: tuple[NodeRecord, NodeRecord]) -> None:
        self.port = port
        self._readings = [Evidence(port.node.name, record) for record in readings]

    def of(self, counter: str) -> int:
        """One of `hw_counters`."""
        path = _path(self.port, counter)
        if any(side.optional_file(path) is None for side in self._readings):
            raise self.lacks(f"the counter {counter}")
        before, after = (side.parse_file(path, sysfs.parse_counter) for side in self._readings)
        if before is None or after is None:
            raise self.lacks(f"the counter {counter}")
        return _rise(counter, before, after)

    @property
    def resent(self) -> int:
        """Packets that the port had to send again. Older drivers have only some of the counters."""
        rises = [if_known(partial(self.of, counter)) for counter in _RESENT[1:]]
        return max(self.of(_RESENT[0]), *(rise or 0 for rise in rises))

    @property
    def pauses(self) -> int | None:
        """Those that it received. None where flow control is off, as its counters then do not exist."""
        return self._largest(_PAUSES)

    @property
    def discards(self) -> int:
        if (found := self._largest(_DISCARDS)) is None:
            raise self.lacks("the counter rx_discards_phy")
        return found

    @property
    def pause_storms(self) -> int:
        return self._largest(_STORMS) or 0

    def lacks(self, what: str) -> NotChecked:
        message = (
            f"the port's driver does not provide {what}, which mlx5 has; look on the node, {OR_OUT_OF_SCOPE}"
        )
        return NotChecked(message, cause="counter-missing", at=self.port.subject)

    def _largest(self, names: re.Pattern[str]) -> int | None:
        return max((rise for name, rise in self._of_wires.items() if names.fullmatch(name)), default=None)

    @cached_property
    def _of_wires(self) -> Counter[str]:
        rises: Counter[str] = Counter()
        for wire in self.port.wires:
            before, after = (side.read(reads.statistics(wire.name)) for side in self._readings)
            judged = (name for name in before.keys() & after.keys() if _is_judged(name))
            rises.update({name: _rise(name, before[name], after[name]) for name in judged})
        return rises


def _is_judged(counter: str) -> bool:
    return any(names.fullmatch(counter) for names in (_PAUSES, _DISCARDS, _STORMS))


def _rise(counter: str, before: int, after: int) -> int:
    if after < before:
        raise unreadable(f"the counter {counter} was reset during the load")
    return after - before
