"""Whose fault an error of CUDA's driver is."""

from railcheck.judge.checking import Failure, NotChecked

_UNCORRECTABLE_ECC = 214
_CAUSE_BY_CODE = {
    **dict.fromkeys((218, 222, 223), "ptx-refused"),
    **dict.fromkeys((2, 46), "node-busy"),
    **dict.fromkeys((3, 34, 35, 100, 101, 304, 800, 801, 802, 803, 804, 805), "cuda-unavailable"),
}
"""The errors that are none of the GPU's doing."""


def cuda_error(code: int, message: str) -> Failure | NotChecked:
    if cause := _CAUSE_BY_CODE.get(code):
        return NotChecked(message, cause=cause)
    if code == _UNCORRECTABLE_ECC:
        return Failure(message, cause="hbm-errors")
    return Failure(message, cause="gpu-load-failed", suspected=True)
