"""The server around the GPUs and HCAs: its processors, memory, disks, BIOS and clock."""

from railcheck.judge.checking import NotApplicable, cite_file
from railcheck.judge.facts import keys, reads
from railcheck.judge.facts.caching import fact, if_known
from railcheck.judge.facts.host import Host
from railcheck.tools import meminfo
from railcheck.tools.clock import Clock
from railcheck.tools.dmidecode import Dimm
from railcheck.tools.lscpu import Cpus


class Hardware:
    def __init__(self, node: Host) -> None:
        self._node = node
        self._evidence = node.evidence

    @fact
    def cpus(self) -> Cpus:
        return self._evidence.read(reads.CPUS)

    @fact
    def memory_gib(self) -> float:
        """What the kernel can use."""
        return self._evidence.parse_file(meminfo.PATH, meminfo.parse_total_gib)

    @fact
    def dimms(self) -> list[Dimm]:
        if self._node.is_virtual and self._node.expect.dimms is None:
            raise NotApplicable("a virtual machine's DIMMs are made up")
        return self._evidence.read(reads.DIMMS)

    @fact
    def nvmes(self) -> list[str]:
        """The controllers in the server itself, and none that it reaches over a network."""
        folder = keys.NVME_CONTROLLERS
        paths = [path for path in self._evidence.record.files if path.startswith(f"{folder}/")]
        if not paths:
            self._evidence.file(keys.KERNEL_RELEASE)  # No file is no disk only where files could be read.
            cite_file(self._node.name, folder, "(no controller)")
        return sorted(path.split("/")[-2] for path in paths if self._evidence.file(path) == "pcie")

    @fact
    def bios(self) -> str:
        return self._evidence.file(keys.BIOS).strip()

    @fact
    def clock(self) -> Clock:
        """chronyd may run unused beside another daemon, so it has the last word only where it is alone."""
        of_chrony = if_known(lambda: self._evidence.read(reads.CHRONY))
        of_systemd = if_known(lambda: self._evidence.read(reads.SYSTEMD_CLOCK))
        use_chrony = of_chrony and (of_chrony.is_synchronised or not of_systemd)
        return self._evidence.read(reads.CHRONY if use_chrony else reads.SYSTEMD_CLOCK)
