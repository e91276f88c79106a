import math

import pytest

from railcheck.tools import Unreadable, memlock, versions


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (
            versions.parse_driver,
            "NVRM version: NVIDIA UNIX x86_64 Kernel Module  570.10  Tue Mar  5\n",
            "570.10",
        ),
        (
            versions.parse_driver,
            "NVRM version: NVIDIA UNIX Open Kernel Module for aarch64  580.82.09  Release Build\n",
            "580.82.09",
        ),
        (versions.parse_fabric_manager, "Fabric Manager version is : 535.161.08\n", "535.161.08"),
        (versions.parse_mpi, "mpirun (Open MPI) 4.1.7a1\n\nReport bugs\n", ("Open MPI", "4.1.7a1")),
        (versions.parse_mpi, "HYDRA build details:\n    Version:     4.0\n", ("MPICH", "4.0")),
        (
            versions.parse_mpi,
            "Intel(R) MPI Library for Linux* OS, Version 2021.10 Build 1\n",
            ("Intel MPI", "2021.10"),
        ),
        (versions.parse_nccl, "/usr/lib/x86_64-linux-gnu/libnccl.so.2.21.5", "2.21.5"),
        (memlock.parse_limit_bytes, "Max locked memory   65536    unlimited    bytes\n", 65536),
        (memlock.parse_limit_bytes, "Max locked memory   unlimited    unlimited    bytes\n", math.inf),
    ],
)
def test_values(parse, text, value):
    assert parse(text) == value


def test_nccl_in_the_loader_cache():
    head = (
        "2 libs found in cache `/etc/ld.so.cache'\n\tlibnccl-net.so (libc6,x86-64) => /opt/libnccl-net.so\n"
    )
    assert (
        versions.parse_nccl_path(head + "\tlibnccl.so.2 (libc6,x86-64) => /lib/libnccl.so.2\n")
        == "/lib/libnccl.so.2"
    )
    assert versions.parse_nccl_path(head + "\tlibm.so.6 (libc6,x86-64) => /lib/libm.so.6\n") is None
    with pytest.raises(Unreadable, match="fewer than its 2"):
        versions.parse_nccl_path(head)


def test_an_unresolved_nccl_path_has_no_version():
    with pytest.raises(Unreadable):
        versions.parse_nccl("/lib/libnccl.so.2")
