"""Copies by the driver's own call, as nvbandwidth makes them. What arrives is checked."""

import time
from statistics import median

from railcheck.burn.program.driver import Buffer, Gpu, Stopwatch
from railcheck.burn.program.memory import Memory, Pattern, random_pattern
from railcheck.burn.program.output import say
from railcheck.burn.program.sensors import Sensors

COPY_BYTES = 512 * 2**20
"""Several times the largest cache."""
SAMPLES = 5


def time_copies(gpu: Gpu, sensors: Sensors, memory: Memory, route: str) -> None:
    """The data goes round from the GPU to a second buffer and back. One of the two ways is timed."""
    is_local = route == "hbm"
    own, other = gpu.allocate(COPY_BYTES), (gpu.allocate if is_local else gpu.allocate_pinned)(COPY_BYTES)
    pattern, began = random_pattern(1), time.monotonic()
    say("load", bytes=COPY_BYTES)
    memory.fill(own, pattern)
    gpu.copy(own, other)
    source, target = (other, own) if route == "host-to-gpu" else (own, other)
    copies_per_s = median(
        copy_rate(gpu, sensors, source, target, 200 if is_local else 8) for _ in range(SAMPLES)
    )
    memory.fill(own, Pattern())
    gpu.copy(other, own)
    wrong = memory.mismatch(own, pattern)
    if wrong:
        wrong.tell("a copy", f"byte {wrong.first_byte:#x} of the buffer")
    moved = COPY_BYTES * (2 if is_local else 1)  # The same memory is both read and written.
    seconds = round(time.monotonic() - began, 2)
    say("interval", seconds=seconds, rate=round(copies_per_s * moved / 1e9, 2), **sensors.summary())


def copy_rate(gpu: Gpu, sensors: Sensors, source: Buffer, target: Buffer, copies: int) -> float:
    stopwatch = Stopwatch(gpu)
    with stopwatch:
        for _ in range(copies):
            gpu.copy(source, target)
    sensors.sample()
    return copies / stopwatch.seconds()
