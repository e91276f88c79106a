"""Faults of the server's processors, memory, disks and clock."""

from collections.abc import Callable

from railcheck.simulator.causes.fault import Cause, Fault

_HOUR_S = 3600
_LOG_KEYS = ("when", "hours_ago")


def _cpu_wrong(fault: Fault) -> None:
    if fault.choice("of", "count", "model") == "count":
        fault.node.server.cpus //= 2
    else:
        fault.node.server.cpu_model = "Intel(R) Xeon(R) Gold 6430"


def _dimm_missing(fault: Fault) -> None:
    fault.node.server.failed_dimms = fault.whole("count", 1, 1, fault.node.server.dimm_slots - 1)


def _nvme_missing(fault: Fault) -> None:
    fault.require(fault.node.server.nvmes, "an NVMe disk")
    fault.node.server.nvmes -= 1


def _clock(fault: Fault) -> None:
    fault.node.server.clock_offset_s = fault.number("offset_s", 0, 0, 10**6) or None


def _log(fault: Fault, line: str) -> None:
    if fault.choice("when", "before", "load") == "load":
        fault.node.server.error_under_load = line
    else:
        fault.node.kernel_log.append(
            (fault.model.now - fault.number("hours_ago", 1, 0, 24 * 365) * _HOUR_S, line)
        )


def _logging(line: str) -> Callable[[Fault], None]:
    return lambda fault: _log(fault, line)


def _hca_health(fault: Fault) -> None:
    _log(fault, f"mlx5_core {fault.port.hca.pci.bdf}: Health issue observed, High temperature")


CAUSES = {
    "cpu-wrong": Cause("node", "Half the CPUs; with `of=model`, another model", _cpu_wrong, ("of",)),
    "dimm-missing": Cause("node", "One DIMM, or `count`, failed its training", _dimm_missing, ("count",)),
    "nvme-missing": Cause("node", "One NVMe disk is absent", _nvme_missing),
    "clock-unsynchronised": Cause("node", "No time source, or `offset_s` from it", _clock, ("offset_s",)),
    "memory-errors": Cause(
        "node",
        "An uncorrected error an hour ago; with `when=load`, each time a GPU works",
        _logging("EDAC MC1: 1 UE memory read error on CPU_SrcID#0_MC#1_Chan#0"),
        _LOG_KEYS,
    ),
    "machine-check": Cause(
        "node",
        "The same for a machine check",
        _logging("mce: [Hardware Error]: Machine check events logged"),
        _LOG_KEYS,
    ),
    "hca-health": Cause("port", "The same for a health report of mlx5", _hca_health, _LOG_KEYS),
    "nvme-reset": Cause(
        "node",
        "The same for an NVMe reset",
        _logging("nvme nvme2: I/O 239 QID 1 timeout, reset controller"),
        _LOG_KEYS,
    ),
}
