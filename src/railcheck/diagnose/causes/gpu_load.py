"""What only loading a GPU shows."""

from railcheck.diagnose.causes.cause import GPU_TRAFFIC, NCCL, Cause

_THEN_REPLACE = "Reset the GPU and test again. If it fails again, have it replaced."
_RESET = ("nvidia-smi --gpu-reset -i {gpu}",)

CAUSES = {
    "gpu-slow": Cause(
        "A GPU computes slowly", "hardware", "gpu", f"Check its cooling. {_THEN_REPLACE}", commands=_RESET
    ),
    "gpu-corruption": Cause(
        "A GPU gives wrong results",
        "hardware",
        "gpu",
        "Drain the node at once, as it spoils results without any error, and have the GPU replaced.",
        NCCL,
    ),
    "hbm-slow": Cause(
        "A GPU's memory is slow",
        "hardware",
        "gpu",
        f"Free a locked memory clock with `nvidia-smi -rmc`. {_THEN_REPLACE}",
        commands=_RESET,
    ),
    "hbm-errors": Cause("A GPU's memory makes errors", "hardware", "gpu", _THEN_REPLACE, commands=_RESET),
    "host-copy-slow": Cause(
        "A GPU copies slowly to or from the host",
        "hardware",
        "gpu",
        "Check the DIMMs of its CPU and the NUMA settings. Then have the GPU or its tray reseated.",
    ),
    "gpu-power-capped": Cause(
        "A GPU's power limit is too low",
        "configuration",
        "gpu",
        "Raise it with `nvidia-smi -pl`, or in the BMC. If it is meant, give it as `expect.power_limit_w`.",
        NCCL,
    ),
    "gpu-clocks-locked": Cause(
        "A setting holds a GPU's clock down",
        "configuration",
        "gpu",
        "Restore the default clocks, and run again.",
        NCCL,
        ("nvidia-smi -i {gpu} -rgc", "nvidia-smi -i {gpu} -rac"),
    ),
    "gpu-too-hot": Cause(
        "A GPU runs too hot",
        "hardware",
        "gpu",
        "Check the fans, the air or coolant that goes in, and its heat sink.",
    ),
    "gpu-load-failed": Cause(
        "A GPU hangs or fails under load",
        "hardware",
        "gpu",
        f"Read the kernel log for an Xid. {_THEN_REPLACE}",
        GPU_TRAFFIC,
        _RESET,
    ),
    "ptx-refused": Cause(
        "The driver cannot compile the GPU load",
        "setup",
        "node",
        "Install driver 450 or later, and unset CUDA_DISABLE_PTX_JIT.",
    ),
    "cuda-unavailable": Cause(
        "CUDA does not start",
        "setup",
        "node",
        "Check the driver, its nvidia_uvm module and Fabric Manager: `-m fabric` does so.",
    ),
}
