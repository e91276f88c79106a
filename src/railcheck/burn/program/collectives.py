"""One rank's sweep of a collective: what it sends, what it must receive, and how long that takes."""

import struct
import time
from typing import NamedTuple

from railcheck.burn.program.driver import Buffer, Gpu
from railcheck.burn.program.memory import WORD_BYTES, Memory, Pattern, random_pattern
from railcheck.burn.program.nccl import Communicator
from railcheck.burn.program.output import say

COLLECTIVES = ("all_reduce", "all_gather", "reduce_scatter", "alltoall")
WARM_UPS, ITERATIONS = 2, 20
ALIGNMENT_BYTES = 16
SIGN_BITS = 0x80000000_80000000
SUMMAND_RANGES = (127, 113)
"""Of the two floats in a word. Whole numbers this small add up exactly, in any order."""


class Exchange(NamedTuple):
    sent: Buffer
    received: Buffer
    sent_pattern: Pattern
    expected: "list[Pattern]"
    """Of each equal part of `received`."""


def summed(ranks: "range | list[int]", first_word: int = 0) -> Pattern:
    """The sum of what these ranks send. The values differ by rank, and the signs by place."""
    floats = (sum(1 + rank % size for rank in ranks) for size in SUMMAND_RANGES)
    return Pattern(first_word, SIGN_BITS, struct.unpack("Q", struct.pack("2f", *floats))[0])


def exchange_of(collective: str, rank: int, ranks: int, part: int, buffers: "list[Buffer]") -> Exchange:
    """`part` is one rank's share of the size, in bytes."""
    whole = [Buffer(each.address, part * ranks) for each in buffers]
    one_part = [Buffer(each.address, part) for each in buffers]
    own_word, everyone = rank * part // WORD_BYTES, range(ranks)
    if collective == "all_reduce":
        return Exchange(whole[0], whole[1], summed([rank]), [summed(everyone)])
    if collective == "reduce_scatter":
        return Exchange(whole[0], one_part[1], summed([rank]), [summed(everyone, own_word)])
    theirs = [random_pattern(peer + 1) for peer in everyone]
    if collective == "all_gather":
        return Exchange(one_part[0], whole[1], theirs[rank], theirs)
    return Exchange(
        whole[0], whole[1], theirs[rank], [each._replace(seed=each.seed + own_word) for each in theirs]
    )


class Sweep:
    def __init__(self, gpu: Gpu, memory: Memory, communicator: Communicator, collective: str) -> None:
        self._gpu, self._memory, self._communicator = gpu, memory, communicator
        self._collective = collective
        self._start = getattr(communicator, collective)

    def run(self, first_bytes: int, last_bytes: int) -> None:
        """Sizes double, as in nccl-tests, but down from the last, so that it is always reached."""
        rank, ranks = self._communicator.rank, self._communicator.ranks
        sizes = [last_bytes >> step for step in range(64) if last_bytes >> step >= first_bytes]
        parts = sorted({max(1, size // ranks // ALIGNMENT_BYTES) * ALIGNMENT_BYTES for size in sizes})
        buffers = [self._gpu.allocate(parts[-1] * ranks) for _ in range(2)]
        token = self._gpu.allocate(ALIGNMENT_BYTES)
        for part in parts:
            exchange = exchange_of(self._collective, rank, ranks, part, buffers)
            self._memory.fill(exchange.sent, exchange.sent_pattern)
            self._repeat(exchange, WARM_UPS)
            # No earlier result can pass for this one, and all ranks start together.
            self._memory.fill(exchange.received, Pattern())
            self._communicator.all_reduce(token, token)
            self._communicator.wait()
            seconds = self._repeat(exchange, ITERATIONS) / ITERATIONS
            say("row", bytes=part * ranks, seconds=seconds, wrong=self._wrong_words(exchange))

    def _repeat(self, exchange: Exchange, times: int) -> float:
        began = time.perf_counter()
        for _ in range(times):
            self._start(exchange.sent, exchange.received)
        self._communicator.wait()
        return time.perf_counter() - began

    def _wrong_words(self, exchange: Exchange) -> int:
        size = exchange.received.size // len(exchange.expected)
        parts = [Buffer(exchange.received.address + size * at, size) for at in range(len(exchange.expected))]
        for part, pattern in zip(parts, exchange.expected):
            self._memory.start_comparison(part, pattern)
        wrong = sum(each.words for each in self._memory.mismatches() if each)
        if not wrong:
            self._memory.prove_sight(parts[-1], exchange.expected[-1])
        return wrong
