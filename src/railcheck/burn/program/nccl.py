"""Finding NCCL, and the calls of it that the collectives need."""

import ctypes
import glob
import os
from contextlib import suppress
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

from railcheck.burn.program.driver import Buffer, Gpu, library
from railcheck.burn.program.output import Stop

NCCL_FILE = "libnccl.so.2"
PYTHON_HOMES = ("/usr/local", "/usr", "~/.local", "/opt/*", "/opt/*/.venv", "/opt/*/envs/*", "~/*", "~/.venv")
USUAL_NCCL_FOLDERS = (
    "/usr/local/cuda/lib64",
    *(f"{parent}/nccl*/{below}" for parent in ("/opt", "/usr/local") for below in ("lib", "build/lib")),
    "/usr/local/nvidia/lib64",
    *(f"{home}/lib*/python3*/*-packages/nvidia/nccl/lib" for home in PYTHON_HOMES),
)
"""After the loader's own search. The last are those of pip's wheel."""

# From nccl.h.
FLOAT32, SUM = 7, 0
FLOAT_BYTES = 4


class UniqueId(ctypes.Structure):
    _fields_ = (("raw", ctypes.c_ubyte * 128),)  # Not c_char, which ends at the first zero.


def find_nccl(given: "list[str]") -> "tuple[ctypes.CDLL, str]":
    """`given` are folders, or the file itself. One that is there and does not load is never passed over."""
    for place in given:
        path = place if os.path.isfile(place) else os.path.join(place, NCCL_FILE)
        if os.path.isfile(path):
            return library(path), path
    patterns = (os.path.join(os.path.expanduser(folder), NCCL_FILE) for folder in USUAL_NCCL_FOLDERS)
    with suppress(OSError):
        return ctypes.CDLL(NCCL_FILE), NCCL_FILE
    for path in (path for pattern in patterns for path in sorted(glob.glob(pattern), reverse=True)):
        with suppress(OSError):
            return ctypes.CDLL(path), path
    raise Stop("lacking", f"{NCCL_FILE} is in none of the usual places")


class Nccl:
    def __init__(self, folders: "list[str]") -> None:
        self._nccl, self.path = find_nccl(folders)
        self._nccl.ncclGetErrorString.restype = ctypes.c_char_p
        code = c_int()
        self.call("ncclGetVersion", byref(code))
        major, rest = divmod(code.value, 10000 if code.value >= 10000 else 1000)
        self.version = "{}.{}.{}".format(major, *divmod(rest, 100))

    def has(self, function: str) -> bool:
        return hasattr(self._nccl, function)

    def call(self, function: str, *arguments: object) -> None:
        self.require_success(function, getattr(self._nccl, function)(*arguments))

    def require_success(self, what: str, code: int) -> None:
        if code:
            raise Stop("nccl", f"{what} gave '{self._nccl.ncclGetErrorString(code).decode()}'", code)

    def new_id(self) -> str:
        """The ranks meet at this process, so it must live until they all have joined."""
        unique_id = UniqueId()
        self.call("ncclGetUniqueId", byref(unique_id))
        return bytes(unique_id.raw).hex()


class Communicator:
    """Its collectives move floats, on the GPU's default stream."""

    def __init__(self, nccl: Nccl, gpu: Gpu, unique_id: str, rank: int, ranks: int) -> None:
        self._nccl, self._gpu, self._handle = nccl, gpu, c_void_p()
        by_value = UniqueId.from_buffer_copy(bytes.fromhex(unique_id))
        nccl.call("ncclCommInitRank", byref(self._handle), ranks, by_value, rank)
        count = c_int()
        nccl.call("ncclCommCount", self._handle, byref(count))
        self.rank, self.ranks = rank, count.value

    def all_reduce(self, sent: Buffer, received: Buffer) -> None:
        self._collective("ncclAllReduce", sent, received, sent.size, SUM)

    def all_gather(self, sent: Buffer, received: Buffer) -> None:
        self._collective("ncclAllGather", sent, received, sent.size)

    def reduce_scatter(self, sent: Buffer, received: Buffer) -> None:
        self._collective("ncclReduceScatter", sent, received, received.size, SUM)

    def alltoall(self, sent: Buffer, received: Buffer) -> None:
        size = sent.size // self.ranks
        if self._nccl.has("ncclAlltoAll"):  # From 2.28 on, where nccl-tests uses it too.
            self._collective("ncclAlltoAll", sent, received, size)
            return
        floats = c_size_t(size // FLOAT_BYTES)
        self._nccl.call("ncclGroupStart")
        for peer in range(self.ranks):
            for function, buffer in (("ncclSend", sent), ("ncclRecv", received)):
                address = c_uint64(buffer.address + peer * size)
                self._nccl.call(function, address, floats, FLOAT32, peer, self._handle, None)
        self._nccl.call("ncclGroupEnd")

    def wait(self) -> None:
        """Asks rather than blocks, since only NCCL itself can tell that a peer has gone."""
        state = c_int()
        while self._gpu.is_working():
            self._nccl.call("ncclCommGetAsyncError", self._handle, byref(state))
            self._nccl.require_success("the collective", state.value)
            os.sched_yield()

    def close(self) -> None:
        self._nccl.call("ncclCommDestroy", self._handle)

    def _collective(self, function: str, sent: Buffer, received: Buffer, size: int, *operation: int) -> None:
        buffers = c_uint64(sent.address), c_uint64(received.address)
        self._nccl.call(
            function, *buffers, c_size_t(size // FLOAT_BYTES), FLOAT32, *operation, self._handle, None
        )
