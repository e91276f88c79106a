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
        "A pending remap needs a GPU reset. After a failed or repeated one, replace the GPU.",
        commands=("nvidia-smi --gpu-reset -i {gpu}",),
    ),
    "gpu-xid": Cause(
        "A GPU logged a hardware error",
        "hardware",
        "gpu",
        "Reset the GPU. If the Xid returns, send the vendor the output of nvidia-bug-report.sh.",
        commands=("nvidia-smi --gpu-reset -i {gpu}",),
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
}
