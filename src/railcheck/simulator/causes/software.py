"""Faults of drivers, services and versions."""

import re

from railcheck.simulator.causes.fault import Cause, Fault
from railcheck.simulator.model.node import FabricManager

_PROGRAMS = ("kernel", "ofed", "driver", "cuda", "nccl", "perftest", "mpi")


def _another(version: str) -> str:
    """With its second number changed, or else its only one."""
    numbers = list(re.finditer(r"\d+", version))[:2]
    if not numbers:
        return version + "1"
    number = numbers[-1]
    changed = str(abs(int(number[0]) - 1)).zfill(len(number[0]))
    return version[: number.start()] + changed + version[number.end() :]


def _version_mismatch(fault: Fault) -> None:
    node, what = fault.node, fault.choice("of", *_PROGRAMS, "vbios", "firmware", "bios")
    if what == "firmware":
        card = fault.port.hca.card
        card.firmware = _another(card.firmware)
    elif what == "bios":
        node.server.bios = _another(node.server.bios)
    elif what == "vbios":
        fault.gpu.vbios = _another(fault.gpu.vbios)
    else:
        fault.require(node.fitted_gpus or what not in ("driver", "cuda", "nccl"), "a GPU")
        fault.require(getattr(node.versions, what), what)
        setattr(node.versions, what, _another(getattr(node.versions, what)))
        if what == "driver" and node.fabric_manager:
            node.fabric_manager.version = node.versions.driver


def _peermem_missing(fault: Fault) -> None:
    fault.require(fault.node.fitted_gpus, "a GPU")
    fault.node.modules.discard("nvidia_peermem")
    fault.node.open_driver = False


def _module_missing(fault: Fault) -> None:
    others = sorted(fault.node.modules - {"ib_uverbs"})
    fault.node.modules.discard(fault.choice("module", "ib_uverbs", *others))


def _driver_not_loaded(fault: Fault) -> None:
    fault.require(fault.node.fitted_gpus, "a GPU")
    fault.node.modules = {name for name in fault.node.modules if not name.startswith("nvidia")}
    if fault.node.fabric_manager:
        fault.node.fabric_manager.running = False


def _library_mismatch(fault: Fault) -> None:
    fault.require(fault.node.fitted_gpus, "a GPU")
    fault.node.nvml_version = _another(fault.node.versions.driver)


def _manager(fault: Fault) -> FabricManager:
    return fault.node.fabric_manager or fault.refuse(f"{fault.node.name} has no Fabric Manager")


def _manager_not_running(fault: Fault) -> None:
    _manager(fault).running = False


def _manager_mismatch(fault: Fault) -> None:
    manager = _manager(fault)
    manager.version, manager.running = _another(manager.version), False


def _fabric_state_bad(fault: Fault) -> None:
    fault.require(
        fault.node.nvswitch and fault.gpu.kind.registers_with_fabric, "NVSwitch with Hopper or later"
    )
    if fault.choice("of", "status", "health") == "health":
        fault.gpu.fabric_healthy = False
    else:
        fault.gpu.fabric_status = "Insufficient Resources"


def _perftest_no_dmabuf(fault: Fault) -> None:
    fault.require(fault.node.fitted_gpus, "a GPU")
    fault.node.modules.discard("nvidia_peermem")
    fault.node.open_driver, fault.node.versions.perftest_has_dmabuf = True, False


def _memlock_limit(fault: Fault) -> None:
    fault.node.memlock_kb = fault.whole("kb", 65536, 0, 10**9)


CAUSES = {
    "peermem-missing": Cause("node", "Neither nvidia-peermem nor dma-buf", _peermem_missing),
    "perftest-no-dmabuf": Cause(
        "node", "Only dma-buf is there, and perftest was built without it", _perftest_no_dmabuf
    ),
    "module-missing": Cause(
        "node", "A kernel module is not loaded, `ib_uverbs` by default", _module_missing, ("module",)
    ),
    "driver-not-loaded": Cause("node", "The NVIDIA driver is not loaded", _driver_not_loaded),
    "driver-library-mismatch": Cause("node", "NVML's version is not the loaded driver's", _library_mismatch),
    "version-mismatch": Cause(
        "port or gpu",
        "Another version `of` kernel (default), ofed, driver, cuda, nccl, perftest, mpi, bios, vbios "
        "or firmware",
        _version_mismatch,
        ("of",),
    ),
    "fabric-manager-not-running": Cause(
        "node", "Fabric Manager is stopped, so CUDA cannot start", _manager_not_running
    ),
    "fabric-manager-version-mismatch": Cause(
        "node", "Fabric Manager failed, as its version is not the driver's", _manager_mismatch
    ),
    "fabric-state-bad": Cause(
        "gpu",
        "The fabric state is Completed, and its status is an error; with `of=health`, it is Unhealthy",
        _fabric_state_bad,
        ("of",),
    ),
    "memlock-limit": Cause(
        "node", "Locked memory is limited to 64 MiB, which fails NCCL", _memlock_limit, ("kb",)
    ),
}
