"""The kernel log of the current boot. Times are seconds since that boot."""

from railcheck.tools import kernel_log
from railcheck.tools.kernel_log import Xid

OFF_BUS_XID = 79


class KernelLog:
    def __init__(self, text: str) -> None:
        self._text = text
        self._parsed = kernel_log.parse(text)

    def hardware_xids(self) -> list[Xid]:
        """Oldest first, with fatal NVSwitch errors. An event equals itself in a later reading of the log."""
        events = [xid for xid in self._parsed.xids + self._parsed.sxids if xid.hardware]
        # A GPU can fall off the bus without the Xid that says so.
        announced = {xid.pci for xid in events if xid.code == OFF_BUS_XID}
        events += [
            Xid(OFF_BUS_XID, fall.pci or "", fall.at, fall.line, hardware=True)
            for fall in self._parsed.off_bus
            if fall.pci not in announced
        ]
        return sorted(events, key=lambda xid: xid.at)

    def reaches_back_to(self, seconds: float) -> bool:
        return not self._parsed.wrapped or self._parsed.starts_at <= seconds

    def lines_with(self, *fragments: str) -> list[str]:
        return [line for line in self._text.splitlines() if any(part in line for part in fragments)]
