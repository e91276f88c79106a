"""The GPUs."""

from railcheck.diagnose.causes.cause import GPU_TRAFFIC, NCCL, Cause

CAUSES = {
    "gpu-missing": Cause(
        "The node has the wrong number of GPUs",
        "hardware",
        "node",
        "Power-cycle the node. If a GPU stays absent, have its tray and power leads checked.",
        GPU_TRAFFIC,
    ),
    "gpu-off-bus": Cause(
        "A GPU fell off the bus",
        "hardware",
        "gpu",
        "Power-cycle the node, and check seating, power and cooling. Replace the GPU if it recurs.",
        GPU_TRAFFIC,
    ),
    "gpu-model-wrong": Cause(
        "A GPU is not the model ordered", "hardware", "gpu", "Compare it with the purchase order."
    ),
    "gpu-ecc-errors": Cause(
        "A GPU has uncorrectable memory errors",
        "hardware",
        "gpu",
        "Reset the GPU. Replace it if the errors return.",
        commands=("nvidia-smi --gpu-reset -i {gpu}",),
    ),
    "hbm-row-remap": Cause(
        "A GPU's memory is degrading",
        "hardware",
        "gpu",
        "A pending repair needs a GPU reset. After a failed, impossible or repeated one, replace the GPU.",
        commands=("nvidia-smi --gpu-reset -i {gpu}",),
    ),
    "gpu-xid": Cause(
        "A GPU logged a hardware error",
        "hardware",
        "gpu",
        "Reset the GPU. If the Xid returns, send the vendor the output of nvidia-bug-report.sh.",
        commands=("nvidia-smi --gpu-reset -i {gpu}",),
    ),
    "xid-unknown": Cause(
        "A GPU logged an Xid that railcheck cannot judge",
        "setup",
        "gpu",
        "Look it up in NVIDIA's Xid catalogue. If it is harmless, reboot the node and run again.",
    ),
    "gpu-needs-reset": Cause(
        "A GPU needs a reset",
        "hardware",
        "gpu",
        "Reset the GPU, or reboot if it asks for that. If it recurs, send the vendor a bug report.",
        GPU_TRAFFIC,
        ("nvidia-smi --gpu-reset -i {gpu}",),
    ),
    "inforom-corrupt": Cause(
        "A GPU's InfoROM is corrupt",
        "hardware",
        "gpu",
        "Power-cycle the node. If the warning stays, have the vendor flash or replace the GPU.",
    ),
    "mig-enabled": Cause(
        "MIG mode is on",
        "configuration",
        "node",
        "Turn it off with `nvidia-smi -mig 0`, reset the GPUs, and run again.",
        GPU_TRAFFIC,
        ("nvidia-smi -mig 0",),
    ),
    "compute-mode": Cause(
        "A GPU's compute mode keeps the benchmarks out",
        "configuration",
        "node",
        "Set it with `nvidia-smi -c DEFAULT`, and run again.",
        GPU_TRAFFIC,
        ("nvidia-smi -c DEFAULT",),
    ),
    "ecc-off": Cause(
        "ECC is off",
        "setup",
        "node",
        "Turn it on with `nvidia-smi -e 1` and reboot, or list `test_ecc` under `out_of_scope`.",
        commands=("nvidia-smi -e 1",),
    ),
    "gpu-thermal-throttle": Cause(
        "A GPU is slowing itself down",
        "hardware",
        "gpu",
        "Drain the node, and check its cooling and power supplies.",
        NCCL,
    ),
    "nvlink-down": Cause(
        "A GPU has NVLinks down",
        "hardware",
        "gpu",
        "Reset the GPUs. If the links stay down, have the GPU or its bridge reseated, then replaced.",
        NCCL,
    ),
    "dcgm-failed": Cause(
        "DCGM's diagnostic failed", "hardware", "gpu", "Follow the advice in the attached DCGM warning."
    ),
    "dcgm-setting": Cause(
        "DCGM's diagnostic objects to a setting",
        "configuration",
        "node",
        "Change what the attached DCGM warning names, and run again.",
    ),
    "dcgm-skipped": Cause(
        "DCGM's diagnostic left tests out",
        "setup",
        "node",
        "Install a DCGM that knows this GPU, with the plugins for its CUDA version, or lower `dcgm_level`.",
    ),
}
