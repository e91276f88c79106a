"""What only a tool's error message shows: the job was given too little, or the wrong thing."""

from railcheck.diagnose.causes.cause import GPU_TRAFFIC, Cause


def _setup(title: str, advice: str) -> Cause:
    return Cause(title, "setup", "node", advice)


CAUSES = {
    "gpus-hidden": Cause(
        "Some GPUs are hidden from the job",
        "setup",
        "node",
        "Compare `nvidia-smi -L` inside and outside the job. Check CUDA_VISIBLE_DEVICES, MIG, "
        "the container's devices, cgroups and Slurm's --gpus-per-task.",
        GPU_TRAFFIC,
    ),
    "gpu-memory-full": _setup(
        "A GPU is in use, or too small for the job",
        "Look for other processes with nvidia-smi, or ask for a smaller size.",
    ),
    "cuda-build-mismatch": _setup(
        "A CUDA build does not fit the GPU or its driver",
        "Use a build of the program and of NCCL for this GPU and this driver's CUDA, or upgrade the driver.",
    ),
    "host-memory-full": _setup(
        "The job ran out of host memory", "Give the job or its container more memory (in Slurm, --mem=0)."
    ),
    "open-files-limit": _setup(
        "Too few open files are allowed", "Raise `ulimit -n` for the launcher and for the ranks."
    ),
    "rdma-devices-hidden": _setup(
        "The job may not open the RDMA devices",
        "Give the container /dev/infiniband, and check the permissions of the devices there.",
    ),
    "rdma-option-refused": _setup(
        "The HCA refuses an option",
        "Try the defaults: no inline data (-I 0), a smaller queue, and for perftest --use_old_post_send.",
    ),
    "nccl-setting-refused": _setup(
        "NCCL refuses a setting",
        "Run again without the NCCL_ variables and /etc/nccl.conf, then add them back.",
    ),
    "ucx-no-transport": _setup(
        "UCX cannot reach its peer",
        "Compare UCX_TLS and UCX_NET_DEVICES with `ucx_info -d` on each node, and name one device that "
        "reaches them all.",
    ),
}
