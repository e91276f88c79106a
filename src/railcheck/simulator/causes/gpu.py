"""Faults of one GPU."""

from collections.abc import Callable

from railcheck.simulator.causes.fault import Cause, Fault

_HOUR_S = 3600


def _missing(fault: Fault) -> None:
    gpu = fault.gpu
    fault.node.fitted_gpus.remove(gpu)
    fault.node.tree.unplug([gpu.pci])


def _model_wrong(fault: Fault) -> None:
    fault.gpu.name = "NVIDIA H800" if "H800" not in fault.gpu.name else "NVIDIA A800-SXM4-80GB"


def _ecc_errors(fault: Fault) -> None:
    fault.gpu.uncorrectable_errors = fault.whole("count", 2, 1, 10**6)


def _row_remap(fault: Fault) -> None:
    state = fault.choice("state", "pending", "failed", "channel", "impossible")
    fault.gpu.remap_pending, fault.gpu.remap_failed = state == "pending", state == "failed"
    fault.gpu.repair = state if state in ("channel", "impossible") else None


def _needs_reset(fault: Fault) -> None:
    gpu, state = fault.gpu, fault.choice("state", "asks", "hung", "silent")
    gpu.recovery_action = "None" if state == "silent" else "Reset"
    gpu.error = {"hung": "GPU requires reset", "silent": "Unknown Error"}.get(state)


def _set(name: str, value: object) -> Callable[[Fault], None]:
    return lambda fault: setattr(fault.gpu, name, value)


def log_past_xid(fault: Fault, code: int) -> None:
    hours = fault.number("hours_ago", 1, 0, 24 * 365)
    fault.node.log_xid(fault.gpu, code, fault.model.now - hours * _HOUR_S)


def _xid(fault: Fault) -> None:
    code = fault.whole("code", 48, 1, 999)
    if fault.choice("when", "before", "load") == "load":
        fault.gpu.xid_under_load = code
    else:
        log_past_xid(fault, code)


def _off_bus(fault: Fault) -> None:
    log_past_xid(fault, 79)
    fault.gpu.on_bus = False


def _throttle(fault: Fault) -> None:
    fault.gpu.throttles_under_load = True
    fault.gpu.throttles_when_idle = fault.choice("when", "load", "always") == "always"


def _nvlink_down(fault: Fault) -> None:
    fault.require(fault.gpu.nvlinks, "NVLink")
    fault.gpu.nvlinks_down = fault.whole("links", 1, 1, fault.gpu.nvlinks)


CAUSES = {
    "gpu-missing": Cause("gpu", "The GPU is not on the bus at boot, and the later ones move up", _missing),
    "gpu-model-wrong": Cause("gpu", "Another model", _model_wrong),
    "gpu-ecc-errors": Cause("gpu", "Uncorrectable ECC errors", _ecc_errors, ("count",)),
    "hbm-row-remap": Cause(
        "gpu",
        "A memory repair whose `state` is `pending`, `failed`, `channel` or `impossible`",
        _row_remap,
        ("state",),
    ),
    "gpu-xid": Cause(
        "gpu",
        "Xid 48 an hour ago; with `when=load`, each time the GPU works",
        _xid,
        ("code", "hours_ago", "when"),
    ),
    "xid-unknown": Cause("gpu", "Xid 999, which no catalogue has", lambda fault: log_past_xid(fault, 999)),
    "gpu-off-bus": Cause("gpu", "Xid 79, after which `nvidia-smi` fails", _off_bus, ("hours_ago",)),
    "gpu-thermal-throttle": Cause(
        "gpu", "Hardware slowdown, which slows NCCL; `when` is `load` or `always`", _throttle, ("when",)
    ),
    "nvlink-down": Cause("gpu", "Inactive NVLinks, one by default", _nvlink_down, ("links",)),
    "dcgm-failed": Cause("gpu", "Only `dcgmi diag` fails", _set("fails_diagnostic", True)),
    "dcgm-setting": Cause("gpu", "Persistence mode is off, to which DCGM objects", _set("persistent", False)),
    "dcgm-skipped": Cause("gpu", "DCGM skips every test of the hardware", _set("known_to_dcgm", False)),
    "gpu-needs-reset": Cause(
        "gpu",
        "The GPU `asks` for a reset; with `state=hung` it prints errors too, and with `silent` only errors",
        _needs_reset,
        ("state",),
    ),
    "inforom-corrupt": Cause("gpu", "`nvidia-smi` warns of the InfoROM", _set("inforom_corrupt", True)),
    "mig-enabled": Cause("gpu", "MIG mode is on, so NVLink is off", _set("mig", True)),
    "compute-mode": Cause("gpu", "The compute mode is Prohibited", _set("compute_mode", "Prohibited")),
    "ecc-off": Cause("gpu", "ECC is off", _set("ecc", False)),
    "gpus-hidden": Cause("gpu", "A cgroup hides the GPU from the login", _set("hidden", True)),
}
