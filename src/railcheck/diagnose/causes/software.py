"""Drivers, modules, services and versions."""

from railcheck.diagnose.causes.cause import EVERYTHING, GPU_TRAFFIC, NCCL, Cause

CAUSES = {
    "version-mismatch": Cause(
        "A software or firmware version differs",
        "configuration",
        "node",
        "Install the expected version, and hold the package.",
    ),
    "perftest-version-mismatch": Cause(
        "perftest versions differ", "configuration", "node", "Install one build on all nodes."
    ),
    "module-missing": Cause(
        "A kernel module is not loaded",
        "configuration",
        "node",
        "Load it with modprobe, and name it in /etc/modules-load.d.",
        EVERYTHING,
    ),
    "driver-not-loaded": Cause(
        "The NVIDIA driver is not running",
        "configuration",
        "node",
        "Install or rebuild the driver for the running kernel, and read the kernel log for NVRM lines.",
        GPU_TRAFFIC,
    ),
    "driver-library-mismatch": Cause(
        "The NVIDIA libraries do not match the loaded driver",
        "configuration",
        "node",
        "Finish the upgrade, reboot, and hold the driver's packages.",
        GPU_TRAFFIC,
    ),
    "peermem-missing": Cause(
        "No GPUDirect RDMA path",
        "configuration",
        "node",
        "Load nvidia-peermem at every boot, or use the open GPU kernel modules for dma-buf.",
        GPU_TRAFFIC,
        ("modprobe nvidia-peermem",),
    ),
    "peermem-ofed-build-mismatch": Cause(
        "The peer-memory module does not fit the RDMA driver",
        "configuration",
        "node",
        "Install OFED for the running kernel, then rebuild the NVIDIA driver's modules.",
        GPU_TRAFFIC,
    ),
    "perftest-no-dmabuf": Cause(
        "perftest was built without dma-buf",
        "setup",
        "node",
        "Put the folder of a perftest that has --use_cuda_dmabuf under `path`, or load nvidia-peermem.",
        commands=("modprobe nvidia-peermem",),
    ),
    "perftest-no-data-direct": Cause(
        "perftest was built without Data Direct",
        "setup",
        "node",
        "Put the folder of perftest 25.01 or later, built with --use_data_direct, under `path`.",
    ),
    "data-direct-acs": Cause(
        "ACS is not as Data Direct needs it",
        "configuration",
        "node",
        "Run rdma-core's `rdma_topo write-grub-acs`, and reboot. Do not turn ACS off.",
        GPU_TRAFFIC,
        ("rdma_topo check",),
    ),
    "gpu-unsupported": Cause(
        "railcheck supports only NVIDIA's GPUs",
        "setup",
        "node",
        "Give these nodes `expect: {gpus: 0}` to test their hosts and network alone.",
    ),
    "fabric-manager-not-running": Cause(
        "Fabric Manager is not running",
        "configuration",
        "node",
        "Install, enable and start it.",
        GPU_TRAFFIC,
        ("systemctl enable --now nvidia-fabricmanager",),
    ),
    "fabric-manager-version-mismatch": Cause(
        "Fabric Manager's version differs from the driver's",
        "configuration",
        "node",
        "Install exactly the driver's version, and hold both packages.",
        GPU_TRAFFIC,
    ),
    "fabric-manager-restarted-no-reset": Cause(
        "Fabric Manager was restarted without a GPU reset",
        "configuration",
        "node",
        "Reboot; or stop the service, reset the GPUs, and start it.",
        NCCL,
    ),
    "fabric-state-bad": Cause(
        "A GPU is not a healthy member of the NVSwitch fabric",
        "configuration",
        "node",
        "Read Fabric Manager's log. Stop the service, reset the GPUs and start it, or reboot.",
        GPU_TRAFFIC,
        ("journalctl -u nvidia-fabricmanager",),
    ),
    "nvlink5-ib-modules-missing": Cause(
        "The modules that manage NVLink 5 switches are not loaded",
        "configuration",
        "node",
        "Install the kernel's extra modules, load them, and restart Fabric Manager.",
        GPU_TRAFFIC,
        ("modprobe -a mlx5_ib ib_umad",),
    ),
    "nccl-env-differs": Cause(
        "NCCL's settings differ between nodes",
        "configuration",
        "node",
        "Make /etc/nccl.conf and the NCCL_ variables the same everywhere.",
        NCCL,
    ),
}
