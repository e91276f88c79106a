"""The server's processors, memory, disks and clock, and what the kernel logs of them."""

from railcheck.diagnose.causes.cause import Cause
from railcheck.judge.facts import reads

CAUSES = {
    "cpu-wrong": Cause(
        "The node's CPUs are not those expected",
        "configuration",
        "node",
        "Compare the BIOS's settings for SMT and cores with the other nodes', and the model with the order.",
    ),
    "dimm-missing": Cause(
        "The node lacks memory",
        "hardware",
        "node",
        "The BMC's log names a DIMM that failed its training. Have it reseated, then replaced.",
        shown_by=(reads.DIMMS,),
    ),
    "nvme-missing": Cause(
        "The node lacks an NVMe disk",
        "hardware",
        "node",
        "Power-cycle the node. If the disk stays absent, have it reseated, then replaced.",
        shown_by=(),
    ),
    "clock-unsynchronised": Cause(
        "The node's clock is not synchronised",
        "configuration",
        "node",
        "Start chronyd or systemd-timesyncd, with a source that the node can reach.",
    ),
    "memory-errors": Cause(
        "The node's memory had an uncorrected error",
        "hardware",
        "node",
        "Have the DIMM replaced that the kernel's message or the BMC's log names.",
        shown_by=(reads.DIMMS,),
    ),
    "machine-check": Cause(
        "A CPU logged a machine check",
        "hardware",
        "node",
        "Decode it with rasdaemon, or read the BMC's log. It may be one error that was corrected.",
    ),
    "hca-health": Cause(
        "An HCA's firmware reported trouble",
        "hardware",
        "hca",
        "Check its cooling, update its firmware and power-cycle the node. If it recurs, replace the card.",
    ),
    "nvme-reset": Cause(
        "An NVMe disk had to be reset",
        "hardware",
        "node",
        "Read its SMART log and update its firmware. If it recurs, replace the disk.",
    ),
}
