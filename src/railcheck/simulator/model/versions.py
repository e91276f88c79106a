"""The versions of a node's software."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

from railcheck.inventory.schema import Expect


@dataclass
class Versions:
    kernel: str
    ofed: str | None
    """None with the kernel's own RDMA driver."""
    driver: str
    cuda: str
    nccl: str
    perftest: str
    mpi: str
    perftest_has_dmabuf: bool = True

    @classmethod
    def meeting(cls, expect: Expect) -> "Versions":
        return cls(
            kernel=version_like(expect.kernel, "5.15.0-119-generic"),
            ofed=None if expect.ofed == "in-box" else version_like(expect.ofed, "24.10-1.1.4.0"),
            driver=version_like(expect.driver, "550.90.07"),
            cuda=version_like(expect.cuda, "12.4"),
            nccl=version_like(expect.nccl, "2.21.5"),
            perftest=version_like(expect.perftest, "6.23"),
            mpi=version_like(expect.mpi and expect.mpi.rpartition(" ")[2], "4.1.7"),
        )


def version_like(pattern: str | None, usual: str) -> str:
    """One that matches the inventory's pattern, such as `570.*`: the usual one if that does."""
    if not pattern or fnmatchcase(usual, pattern):
        return usual
    filler = "1" + ".1" * (usual.count(".") - pattern.count("."))
    return re.sub(r"\[(\w)[^\]]*\]", r"\1", pattern).replace("?", "1").replace("*", filler)
