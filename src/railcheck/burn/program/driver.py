"""The calls of CUDA's driver that the loads need."""

import ctypes
import os
from ctypes import byref, c_int, c_uint64, c_void_p
from typing import NamedTuple

from railcheck.burn.program.output import Stop

THREADS_PER_BLOCK = 256

# From cuda.h.
MULTIPROCESSOR_COUNT, CAPABILITY_MAJOR, CAPABILITY_MINOR = 16, 75, 76
JIT_ERROR_LOG, JIT_ERROR_LOG_SIZE = 5, 6
MAX_DYNAMIC_SHARED_BYTES = 8
BLOCKING_SYNC = 1
NOT_READY = 600


class Buffer(NamedTuple):
    address: int
    size: int


def library(name: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(name)
    except OSError as error:
        raise Stop("lacking", str(error)) from None


class Gpu:
    """Its work runs in the order of the calls. Only reading from it waits for that work."""

    def __init__(self, visible: str, number: int = 0) -> None:
        """`visible` are the GPUs that the process sees, and `number` is its own among them."""
        # The driver would cache compiled kernels under the home folder.
        os.environ.update(
            CUDA_VISIBLE_DEVICES=visible, CUDA_DEVICE_ORDER="PCI_BUS_ID", CUDA_CACHE_DISABLE="1"
        )
        self._cuda = library("libcuda.so.1")
        self._device = c_int()
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(self._device), number)
        # cuBLAS uses the primary context too.
        self.call("cuCtxSetCurrent", self.create("cuDevicePrimaryCtxRetain", self._device))
        self.multiprocessors = self._attribute(MULTIPROCESSOR_COUNT)
        self.capability = self._attribute(CAPABILITY_MAJOR), self._attribute(CAPABILITY_MINOR)

    def call(self, function: str, *arguments: object) -> None:
        code = getattr(self._cuda, function)(*arguments)
        if code:
            name = ctypes.c_char_p()
            self._cuda.cuGetErrorName(code, byref(name))
            raise Stop("cuda", f"{function} gave {(name.value or b'error').decode()} ({code})", code)

    def create(self, function: str, *arguments: object) -> c_void_p:
        """For the functions that return a handle through their first argument."""
        handle = c_void_p()
        self.call(function, byref(handle), *arguments)
        return handle

    def require(self, capability: "tuple[int, int]", what: str) -> None:
        if self.capability < capability:
            raise Stop(
                "lacking", "a GPU of compute capability {}.{} has no {}".format(*self.capability, what)
            )

    def compile(self, ptx: str, *names: str) -> "list[c_void_p]":
        log = ctypes.create_string_buffer(1024)
        options = (c_int * 2)(JIT_ERROR_LOG, JIT_ERROR_LOG_SIZE)
        values = (c_void_p * 2)(ctypes.addressof(log), len(log))
        try:
            module = self.create("cuModuleLoadDataEx", ptx.encode(), 2, options, values)
        except Stop as error:
            raise Stop("cuda", f"{error} {log.value.decode(errors='replace')}".strip(), error.code) from None
        return [self.create("cuModuleGetFunction", module, name.encode()) for name in names]

    def allow_shared_memory(self, kernel: c_void_p, size: int) -> None:
        self.call("cuFuncSetAttribute", kernel, MAX_DYNAMIC_SHARED_BYTES, size)

    def launch(self, kernel: c_void_p, blocks: int, *arguments: int, shared_bytes: int = 0) -> None:
        values = [c_uint64(argument) for argument in arguments]
        pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
        grid, block = (blocks, 1, 1), (THREADS_PER_BLOCK, 1, 1)
        self.call("cuLaunchKernel", kernel, *grid, *block, shared_bytes, None, pointers, None)

    def is_working(self) -> bool:
        try:
            self.call("cuStreamQuery", None)
        except Stop as stop:
            if stop.code != NOT_READY:
                raise
            return True
        return False

    def free_bytes(self) -> int:
        free, total = c_uint64(), c_uint64()
        self.call("cuMemGetInfo_v2", byref(free), byref(total))
        return free.value

    def allocate(self, size: int) -> Buffer:
        return Buffer(self.create("cuMemAlloc_v2", c_uint64(size)).value or 0, size)

    def allocate_pinned(self, size: int) -> Buffer:
        """In the host's memory."""
        return Buffer(self.create("cuMemHostAlloc", c_uint64(size), 0).value or 0, size)

    def copy(self, source: Buffer, target: Buffer) -> None:
        """Either may be pinned."""
        self.call("cuMemcpyAsync", *map(c_uint64, (target.address, source.address, source.size)), None)

    def read(self, buffer: Buffer) -> bytes:
        data = ctypes.create_string_buffer(buffer.size)
        self.call("cuMemcpyDtoH_v2", data, c_uint64(buffer.address), c_uint64(buffer.size))
        return data.raw

    def write(self, address: int, data: bytes) -> None:
        self.call("cuMemcpyHtoD_v2", c_uint64(address), data, c_uint64(len(data)))

    def _attribute(self, number: int) -> int:
        value = c_int()
        self.call("cuDeviceGetAttribute", byref(value), number, self._device)
        return value.value


class Stopwatch:
    """Times the work that is given to the GPU inside `with`, by the GPU's own clock."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        # Waiting must not spin, as the network's benchmarks need the CPUs during a soak.
        self._start, self._end = (gpu.create("cuEventCreate", BLOCKING_SYNC) for _ in range(2))

    def __enter__(self) -> None:
        self._gpu.call("cuEventRecord", self._start, None)

    def __exit__(self, error: object, *_: object) -> None:
        if error is None:
            self._gpu.call("cuEventRecord", self._end, None)

    def seconds(self) -> float:
        milliseconds = ctypes.c_float()
        self._gpu.call("cuEventSynchronize", self._end)
        self._gpu.call("cuEventElapsedTime", byref(milliseconds), self._start, self._end)
        return milliseconds.value / 1000
