"""The ACS bits that ConnectX-8's Data Direct needs, as rdma-core's `rdma_topo` sets them."""

from collections.abc import Iterator

from railcheck.judge.facts.evidence import unreadable
from railcheck.judge.facts.gpu import Gpu

_BITS = frozenset({"SrcValid", "ReqRedir", "CmpltRedir", "UpstreamFwd"})


def bit_left_off(gpu: Gpu) -> dict[str, str]:
    """By bridge: which of the four must be off. The other three must be on."""
    if not (dma := gpu.dma_function):
        return {}
    own, theirs = gpu.pcie.path, dma.path
    towards_dma, towards_gpu = next(pair for pair in zip(theirs, own, strict=False) if pair[0] != pair[1])
    return {own[0]: "SrcValid", towards_dma: "ReqRedir", towards_gpu: "CmpltRedir"}


def wrong_bits(gpu: Gpu) -> Iterator[str]:
    for bridge, off in bit_left_off(gpu).items():
        if (bits := gpu.node.lspci(bridge).acs_bits) is None:
            raise unreadable("lspci does not show the bridges' ACS settings")
        if wrong := (bits & _BITS) ^ (_BITS - {off}):
            yield f"{bridge} needs {' '.join(bit + ('-' if bit == off else '+') for bit in sorted(wrong))}"
