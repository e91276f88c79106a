"""Patterns in the GPU's memory, and the search for words that are wrong."""

import struct
import time
from typing import NamedTuple

from railcheck.burn.program.driver import Buffer, Gpu
from railcheck.burn.program.output import Stop, say
from railcheck.burn.program.sensors import Sensors

WORD_BYTES = 8
ALL_BITS = 2**64 - 1
EACH_BYTE = 0x0101010101010101
BLOCKS_PER_MULTIPROCESSOR = 8
REPORT = struct.Struct("3Q")
SHARE_OF_FREE = 0.99
"""The driver needs a little for itself."""


class Pattern(NamedTuple):
    """See `pattern_word` in the kernel."""

    seed: int = 0
    random_bits: int = 0
    fixed_bits: int = 0


class Mismatch(NamedTuple):
    words: int
    first_byte: int
    bits: int

    def tell(self, what: str, place: str) -> None:
        say("wrong", what=what, place=place, words=self.words, bits=hex(self.bits))


def random_pattern(number: int, random_bits: int = ALL_BITS, fixed_bits: int = 0) -> Pattern:
    return Pattern(number << 40, random_bits, fixed_bits)  # Seeds lie further apart than a memory has words.


class Memory:
    def __init__(self, gpu: Gpu, ptx: str, most_comparisons: int = 1) -> None:
        gpu.require((7, 0), "support for the kernels")
        self._gpu = gpu
        self._fill, self._compare = gpu.compile(ptx, "fill", "compare")
        self._blocks = gpu.multiprocessors * BLOCKS_PER_MULTIPROCESSOR
        self._reports = gpu.allocate(REPORT.size * most_comparisons)
        self._clear_reports()

    def fill(self, buffer: Buffer, pattern: Pattern) -> None:
        self._gpu.launch(self._fill, self._blocks, buffer.address, buffer.size // WORD_BYTES, *pattern)

    def start_comparison(self, buffer: Buffer, expected: "Pattern | Buffer") -> None:
        given = (*expected, 0) if isinstance(expected, Pattern) else (*Pattern(), expected.address)
        report = self._reports.address + REPORT.size * self._started
        self._gpu.launch(
            self._compare, self._blocks, buffer.address, buffer.size // WORD_BYTES, *given, report
        )
        self._started += 1

    def mismatches(self) -> "list[Mismatch | None]":
        """Waits for the comparisons that were started, and has an entry for each."""
        reports = REPORT.iter_unpack(
            self._gpu.read(Buffer(self._reports.address, REPORT.size * self._started))
        )
        self._clear_reports()
        return [
            Mismatch(words, first * WORD_BYTES, bits) if words else None for words, first, bits in reports
        ]

    def mismatch(self, buffer: Buffer, expected: "Pattern | Buffer") -> "Mismatch | None":
        self.start_comparison(buffer, expected)
        return self.mismatches()[0]

    def prove_sight(self, buffer: Buffer, expected: "Pattern | Buffer") -> None:
        """Spoil the last byte, which a comparison that stopped short would miss."""
        last = Buffer(buffer.address + buffer.size - 1, 1)
        self._gpu.write(last.address, bytes([self._gpu.read(last)[0] ^ 1]))
        if not self.mismatch(buffer, expected):
            raise Stop("invalid", "a bit that was flipped on purpose went unseen")

    def _clear_reports(self) -> None:
        self._started = 0
        self._gpu.write(
            self._reports.address, REPORT.pack(0, ALL_BITS, 0) * (self._reports.size // REPORT.size)
        )


def all_patterns() -> "list[Pattern]":
    """Constants find stuck and coupled bits, and values that depend on the address find wrong addressing."""
    constants = [0x00, 0x55, *(1 << bit for bit in range(8))]
    patterns = [*(Pattern(fixed_bits=byte * EACH_BYTE) for byte in constants), *map(random_pattern, (1, 2))]
    return [each._replace(fixed_bits=each.fixed_bits ^ flip) for each in patterns for flip in (0, ALL_BITS)]


def check_patterns(gpu: Gpu, sensors: Sensors, memory: Memory) -> None:
    free = gpu.free_bytes()
    buffer = gpu.allocate(int(free * SHARE_OF_FREE) // WORD_BYTES * WORD_BYTES)
    patterns, began = all_patterns(), time.monotonic()
    say("load", free_bytes=free, bytes=buffer.size, patterns=len(patterns))
    for number, pattern in enumerate(patterns, 1):
        memory.fill(buffer, pattern)
        sensors.sample()
        wrong = memory.mismatch(buffer, pattern)
        if wrong:
            wrong.tell(f"pattern {number}", f"byte {wrong.first_byte:#x} of the buffer")
    memory.prove_sight(buffer, patterns[-1])
    say("interval", seconds=round(time.monotonic() - began, 2), **sensors.summary())
