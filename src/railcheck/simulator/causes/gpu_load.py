"""Faults of a GPU's speed, arithmetic, memory, power and cooling."""

from railcheck.simulator.causes.fault import Cause, Fault
from railcheck.simulator.causes.speed import STRENGTH_KEYS, impairment_of


def _slow(fault: Fault) -> None:
    fault.gpu.compute_impairments.append(impairment_of(fault))
    fault.gpu.slow_after_s = fault.number("after", 0, 0, 10**6)


def _corruption(fault: Fault) -> None:
    if fault.choice("how", "sporadic", "steady") == "steady":
        fault.gpu.always_miscalculates = True
    else:
        fault.gpu.corruptions.append(impairment_of(fault))


def _memory_errors(fault: Fault) -> None:
    kind = fault.choice("kind", "wrong", "corrected", "earlier")
    fault.gpu.memory_fault = kind
    fault.gpu.corrected_errors += 9_000_000 * (kind == "earlier")


def _power_capped(fault: Fault) -> None:
    fault.gpu.power_limit_w = fault.number("watts", 200, 50, fault.gpu.power_limit_w - 1)


def _too_hot(fault: Fault) -> None:
    fault.gpu.temperature_c = 91 if fault.choice("when", "load", "always") == "always" else 60


CAUSES = {
    "gpu-slow": Cause(
        "gpu",
        "Slows the burn; with `after`, only once it has run so many seconds",
        _slow,
        (*STRENGTH_KEYS, "after"),
    ),
    "gpu-corruption": Cause(
        "gpu",
        "One product of a burn is wrong; with `how=steady` all are, and alike",
        _corruption,
        ("how", "probability", "attempts"),
    ),
    "hbm-slow": Cause(
        "gpu",
        "Slows copies within the GPU's memory",
        lambda fault: fault.gpu.hbm_impairments.append(impairment_of(fault)),
        STRENGTH_KEYS,
    ),
    "hbm-errors": Cause(
        "gpu",
        "By `kind`: a pattern is `wrong`, or ECC has `corrected` errors under load, or did so `earlier`",
        _memory_errors,
        ("kind",),
    ),
    "host-copy-slow": Cause(
        "gpu",
        "Slows copies to and from the host",
        lambda fault: fault.gpu.copy_impairments.append(impairment_of(fault)),
        STRENGTH_KEYS,
    ),
    "gpu-power-capped": Cause("gpu", "A power limit of 200 W, or `watts`", _power_capped, ("watts",)),
    "gpu-clocks-locked": Cause(
        "gpu", "A setting holds the clock down", lambda fault: setattr(fault.gpu, "clocks_locked", True)
    ),
    "gpu-too-hot": Cause("gpu", "Hot, but not throttled; `when` is `load` or `always`", _too_hot, ("when",)),
    "gpu-load-failed": Cause(
        "gpu", "railcheck's loads hang", lambda fault: setattr(fault.gpu, "hangs_under_load", True)
    ),
    "ptx-refused": Cause(
        "node",
        "The driver is too old for the kernels",
        lambda fault: setattr(fault.node, "compiles_ptx", False),
    ),
}
