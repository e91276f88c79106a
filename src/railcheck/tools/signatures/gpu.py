"""Messages of CUDA, the GPU driver, NVLink and the platform, whichever tool passes them on."""

from railcheck.tools.signatures.signature import Role, fault, setup

SIGNATURES = (
    fault(
        r"UEFI0031|PCIe downtrain",
        "pcie-downtrain",
        "A PCIe link trained below its width or speed.",
        Role.DEGRADED,
    ),
    fault(
        r"GPU is lost|Unable to determine the device handle for GPU",
        "gpu-off-bus",
        "The driver can no longer reach a GPU.",
    ),
    fault(r"uncorrectable ECC error", "gpu-ecc-errors", "A GPU's memory returned an uncorrectable error."),
    fault(
        r"uncorrectable NVLink error|Invalid access of peer GPU memory over nvlink",
        "nvlink-down gpu-xid",
        "A transfer over NVLink failed. The kernel log names the GPU.",
    ),
    fault(r"GPU requires reset", "gpu-needs-reset", "A GPU is stuck until it is reset."),
    fault(
        r"P2P is disabled between NVLINK connected GPUs",
        "nvlink-down",
        "Two GPUs that NVLink joins cannot reach each other.",
    ),
    fault(
        r"<inactive>|all links are inActive",
        "nvlink-down",
        "An NVLink is down, which is normal only on some PCIe cards.",
        Role.DEGRADED,
    ),
    setup(
        r"Invalid number of GPUs|No such device ID|cuDeviceGetByPCIBusId failed",
        "gpus-hidden launcher-failed",
        "The process sees fewer GPUs than it was asked to use.",
    ),
    setup(
        r"invalid device ordinal",
        "launcher-failed gpus-hidden gpu-missing",
        "A rank asked for a GPU that it cannot see. Ranks per node times -g must not exceed the node's GPUs.",
    ),
    setup(
        r"no CUDA-capable device is detected|cuInit\(0\) returned 100\b|No CUDA GPUs are available",
        "gpus-hidden driver-not-loaded",
        "The process sees no GPU.",
    ),
    fault(
        r"Unknown symbol ib_register_peer_memory_client|could not insert 'nv(?:idia_peermem|_peer_mem)'",
        "peermem-ofed-build-mismatch",
        "The peer-memory module was built for another RDMA stack.",
    ),
    fault(
        r"don't match with driver version",
        "fabric-manager-version-mismatch",
        "Fabric Manager and the GPU driver differ in version.",
    ),
    fault(
        r"system not yet initialized|cuInit\(0\) returned 802|CUDA_ERROR_SYSTEM_NOT_READY",
        "fabric-manager-not-running nvlink5-ib-modules-missing",
        "CUDA cannot start, because the NVSwitches are not configured.",
    ),
    fault(
        r"Driver/library version mismatch|unsupported display driver / cuda driver|NVRM: API mismatch"
        r"|forward compatibility was attempted",
        "driver-library-mismatch",
        "The GPU libraries do not fit the loaded kernel module.",
    ),
    fault(
        r"couldn't communicate with the NVIDIA driver|Driver Not Loaded|Found no NVIDIA driver",
        "driver-not-loaded",
        "The NVIDIA driver does not answer.",
    ),
    setup(
        r"Failed to open libnvidia-ml|CUDA driver is a stub library|Failed to initialize NVML: Unknown Error",
        "gpus-hidden driver-not-loaded",
        "The process cannot use the driver's libraries or devices, as in a container without them.",
    ),
    setup(
        r"driver version is insufficient|CUDA Driver version found is|no kernel image is available"
        r"|invalid device function|PTX was compiled with an unsupported|named symbol not found"
        r"|API call is not supported in the installed CUDA driver",
        "cuda-build-mismatch",
        "The program or NCCL was built for another GPU, or for a newer driver.",
    ),
    setup(
        r"(?:Cuda failure|CUDA failure|CUDA error).{0,80}?out of memory|CUDA out of memory"
        r"|Failed to CUDA (?:calloc|malloc)|CUDA_ERROR_OUT_OF_MEMORY|cuMemAlloc error=2\b",
        "gpu-memory-full",
        "A GPU had too little free memory.",
    ),
    setup(
        r"(?:is/are|devices are) busy or unavailable",
        "compute-mode gpu-memory-full gpu-needs-reset",
        "A GPU refuses the process: another holds it in exclusive mode, or it needs a reset.",
    ),
    fault(
        r"Failed to bind NVLink SHARP|transport/nvls\.cc.{0,80}?Cuda failure",
        "fabric-manager-restarted-no-reset fabric-manager-not-running",
        "NVLink multicast could not be set up. NCCL_NVLS_ENABLE=0 avoids it, at a cost in speed.",
    ),
    setup(
        r"MNNVL.{0,40}? is available but not (?:working|supported)",
        "imex-down fabric-state-bad",
        "NVLink between nodes is not usable. Check nvidia-imex and /dev/nvidia-caps-imex-channels.",
    ),
    setup(
        r"peer access is not supported|failed to peer with device|peer mapping resources exhausted"
        r"|Peer GPU \d{1,3} is not accessible|cudaIpcGetMemHandle failed",
        "gpus-hidden acs-enabled",
        "One GPU cannot map another's memory. NCCL_P2P_DISABLE=1 shows whether that is all.",
    ),
    fault(r"cuInit\(0\) returned", "driver-library-mismatch gpus-hidden", "CUDA could not start."),
    setup(
        r"an illegal (?:memory access|instruction) was encountered|unspecified launch failure"
        r"|misaligned address",
        "benchmark-failed gpu-xid",
        "A GPU kernel crashed. The Xid in the node's kernel log tells a program's bug from a GPU's fault.",
    ),
    fault(
        r"DMA-BUF is not supported on this GPU|OFED stack does not support DMA-BUF",
        "peermem-missing",
        "This GPU or driver has no DMA-BUF, so GPUDirect needs the peer-memory module.",
    ),
    fault(
        r"neither nv_peer_mem,? n?or nvidia_peermem|Couldn't enable GPUDirect RDMA",
        "peermem-missing",
        "The peer-memory module is not loaded, so the HCA cannot reach GPU memory.",
    ),
)
