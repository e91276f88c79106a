"""The kernel log of the current boot. Times are seconds since that boot."""

from railcheck.tools import kernel_log, xids
from railcheck.tools.kernel_log import HostError, Xid


class KernelLog:
    def __init__(self, text: str) -> None:
        self._text = text
        self._parsed = kernel_log.parse(text)

    def hardware_xids(self) -> list[Xid]:
        """Oldest first, with fatal NVSwitch errors. An event equals itself in a later reading of the log."""
        return [xid for xid in self._parsed.events if xid.hardware]

    def gpus_with_errors(self) -> set[str]:
        """Their PCI addresses. A change of recovery action is no error of the GPU's own."""
        return {xid.pci for xid in self.hardware_xids() if xid.code != xids.RECOVERY_ACTION}

    def unknown_xids(self) -> list[Xid]:
        return [xid for xid in self._parsed.xids if xid.judgement == "unknown"]

    def host_errors(self) -> list[HostError]:
        return kernel_log.parse_host_errors(self._text)

    def reaches_back_to(self, seconds: float) -> bool:
        return not self._parsed.wrapped or self._parsed.starts_at <= seconds

    def lines_with(self, *fragments: str) -> list[str]:
        return [line for line in self._text.splitlines() if any(part in line for part in fragments)]
