"""Stand-ins that give each guest two GPUs, so that jobs start. They measure nothing."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab.cluster import Lab
from lab.wiring import PORTS

GPUS = 2
"""With one, a node would run no job of its own."""
BUSBW = 0.5

_CAPTURES = Path(__file__).parents[1] / "tests" / "captures" / "gpu"
_SMI = "/usr/local/bin/nvidia-smi"
_TOPOLOGY = "\tGPU0\tGPU1\tCPU Affinity\nGPU0\t X \tPHB\t0\nGPU1\tPHB\t X \t0\n"
_SAMPLES = "".join(
    f"{index}, 00000000:00:1{index}.0, P0, 100, 5, 5, 16, 16, Not Active, Not Active, Not Active\n"
    for index in range(GPUS)
)


@contextmanager
def gpu_stand_ins(lab: Lab) -> Iterator[None]:
    lab.ssh_all(f"printf %s {shlex.quote(_nvidia_smi())} | sudo tee {_SMI} && sudo chmod +x {_SMI}")
    try:
        yield
    finally:
        lab.ssh_all(f"sudo rm {_SMI}")


@contextmanager
def stand_in_unaided(lab: Lab) -> Iterator[None]:
    """The logins tell the stand-in for nccl-tests what the real one finds out: its speed and the HCAs."""
    hcas = ",".join(dict.fromkeys(hca for _, hca in PORTS))
    lab.ssh_all(f"printf '%s\\n' STAND_IN_BUSBW={BUSBW} NCCL_IB_HCA={hcas} | sudo tee /etc/environment")
    try:
        yield
    finally:
        lab.ssh_all("sudo truncate -s 0 /etc/environment")


def _nvidia_smi() -> str:
    head, mark, gpu = (_CAPTURES / "smi-q.txt").read_text().partition("GPU 00000000:00:06.0")
    gpus = (
        (mark + gpu).replace("00:06.0", f"00:1{index}.0").replace("-1111-", f"-111{index}-")
        for index in range(GPUS)
    )
    report = head.replace(": 1\n", f": {GPUS}\n") + "".join(gpus)
    return f"""#!/bin/sh
        case $1 in
            -q) printf %s {shlex.quote(report)} ;;
            --query-compute-apps=*) printf %s {shlex.quote((_CAPTURES / "compute-apps.txt").read_text())} ;;
            --query-gpu=*) while printf %s {shlex.quote(_SAMPLES)}; [ "$3" = -lms ]; do sleep 1; done ;;
            topo) printf %s {shlex.quote(_TOPOLOGY)} ;;
            nvlink) ;;
            *) exit 2 ;;
        esac"""
