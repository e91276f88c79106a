"""Two ways to multiply square BF16 matrices: NVIDIA's library where the node has it, and our own kernel."""

import ctypes
import os
import struct
from contextlib import suppress
from ctypes import byref, c_float, c_int, c_uint64, c_void_p

from railcheck.burn.program.driver import Buffer, Gpu
from railcheck.burn.program.output import Stop

SIDE = 8192
PRODUCTS_PER_BATCH = 100

# From library_types.h and cublas_api.h.
BF16, COMPUTE_32F, AS_IT_IS, TRANSPOSED, DEFAULT_ALGORITHM = 14, 68, 0, 1, -1
OLDEST_TUNED_CUBLAS = {8: (11, 2), 9: (12, 1), 10: (12, 9), 12: (12, 9)}
"""By compute capability. An older one may still work, but slowly, which would pass for a slow GPU."""
USUAL_CUBLAS_FOLDERS = ("", "/usr/local/cuda/lib64")
"""The first is the loader's own search."""


class OwnKernel:
    name = "mma.sync"
    version = "1"
    """Raise it when the kernel's results change, as those of one version are compared between GPUs."""
    result_bytes = SIDE * SIDE * 4
    side_as_word = 0x46000000_46000000
    """A word of the result in which every element is SIDE."""
    TILES, SHARED_BYTES = 64 * 32, 96 * 1024

    def __init__(self, gpu: Gpu, ptx: str) -> None:
        self._gpu = gpu
        (self._kernel,) = gpu.compile(ptx, "product")
        gpu.allow_shared_memory(self._kernel, self.SHARED_BYTES)
        self._multiprocessors = gpu.allocate(PRODUCTS_PER_BATCH * self.TILES * 4)

    def multiply(self, a: Buffer, b: Buffer, result: Buffer, slot: int = 0) -> None:
        addresses = a.address, b.address, result.address, self._record(slot, 0)
        self._gpu.launch(self._kernel, self.TILES, *addresses, shared_bytes=self.SHARED_BYTES)

    def place(self, byte: int, slot: int = 0) -> str:
        tile = byte // (self.result_bytes // self.TILES)
        (multiprocessor,) = struct.unpack("I", self._gpu.read(Buffer(self._record(slot, tile), 4)))
        return f"tile {tile}, which multiprocessor {multiprocessor} computed"

    def _record(self, slot: int, tile: int) -> int:
        return self._multiprocessors.address + 4 * (slot * self.TILES + tile)


class Cublas:
    name = "cuBLAS"
    result_bytes = SIDE * SIDE * 2
    side_as_word = 0x4600_4600_4600_4600

    def __init__(self, gpu: Gpu, folder: str, major: int) -> None:
        """Raises OSError or Stop if this one cannot be used."""
        os.environ.pop("CUBLAS_WORKSPACE_CONFIG", None)  # It would choose another kernel, with other sums.
        self._gpu = gpu
        self._helper = ctypes.CDLL(os.path.join(folder, f"libcublasLt.so.{major}"))
        self._cublas = ctypes.CDLL(os.path.join(folder, f"libcublas.so.{major}"))
        version = tuple(map(self._version_part, range(3)))
        if version < OLDEST_TUNED_CUBLAS.get(gpu.capability[0], (13, 0)):
            raise Stop("lacking", "cuBLAS is older than the GPU")
        self.version = ".".join(map(str, version))
        self._handle = c_void_p()
        self._call("cublasCreate_v2", byref(self._handle))

    def multiply(self, a: Buffer, b: Buffer, result: Buffer, slot: int = 0) -> None:
        def matrix(buffer: Buffer) -> "tuple[object, ...]":
            return c_uint64(buffer.address), BF16, SIDE

        shape, one, zero = (TRANSPOSED, AS_IT_IS, SIDE, SIDE, SIDE), byref(c_float(1)), byref(c_float(0))
        operands = (one, *matrix(a), *matrix(b), zero, *matrix(result))
        self._call("cublasGemmEx", self._handle, *shape, *operands, COMPUTE_32F, DEFAULT_ALGORITHM)

    def place(self, byte: int, slot: int = 0) -> str:
        column, row = divmod(byte // 2, SIDE)
        return f"rows {row} to {row + 3} of column {column}"

    def _version_part(self, number: int) -> int:
        value = c_int()
        self._call("cublasGetProperty", number, byref(value))
        return value.value

    def _call(self, function: str, *arguments: object) -> None:
        status = getattr(self._cublas, function)(*arguments)
        if status:
            self._gpu.call("cuCtxSynchronize")  # If the GPU has failed, the driver says how.
            raise Stop("invalid", f"{function} gave status {status}")


def find_cublas(gpu: Gpu, folders: "list[str]") -> "Cublas | None":
    for folder in (*folders, *USUAL_CUBLAS_FOLDERS):
        for major in (13, 12, 11):
            with suppress(OSError, Stop):
                return Cublas(gpu, folder, major)
    return None
