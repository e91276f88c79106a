"""The burn: one product again and again, each result compared with the first."""

import hashlib
import time

from railcheck.burn.program.driver import Gpu, Stopwatch
from railcheck.burn.program.memory import Memory, Pattern, random_pattern
from railcheck.burn.program.output import say
from railcheck.burn.program.products import PRODUCTS_PER_BATCH, SIDE, Cublas, OwnKernel
from railcheck.burn.program.sensors import Sensors

EACH_BF16 = 0x0001_0001_0001_0001
ONES = Pattern(fixed_bits=0x3F80 * EACH_BF16)
# From 1/8 to 2, with either sign. The data sets both rate and power, so it is the same on every GPU.
OPERANDS = [random_pattern(number, 0x81FF * EACH_BF16, 0x3E00 * EACH_BF16) for number in (1, 2)]
TERAFLOP_PER_PRODUCT = 2 * SIDE**3 / 1e12
MOST_MISMATCHES_TOLD = 10


class Burn:
    def __init__(self, gpu: Gpu, sensors: Sensors, memory: Memory, engine: "Cublas | OwnKernel") -> None:
        self._gpu, self._sensors, self._memory, self._engine = gpu, sensors, memory, engine
        self._a, self._b = (gpu.allocate(SIDE * SIDE * 2) for _ in range(2))
        self._first, self._result = (gpu.allocate(engine.result_bytes) for _ in range(2))
        self._stopwatches = [Stopwatch(gpu) for _ in range(PRODUCTS_PER_BATCH)]
        self._products = self._wrong_products = 0

    def run(self, warm_up_s: float, interval_s: float, intervals: int) -> None:
        say("load", engine=self._engine.name, version=self._engine.version)
        self._check_known_answer()
        self._memory.fill(self._a, OPERANDS[0])
        self._memory.fill(self._b, OPERANDS[1])
        self._engine.multiply(self._a, self._b, self._first)
        began = time.monotonic()
        self._hold("warm-up", began + warm_up_s)
        for number in range(1, intervals + 1):
            self._hold("interval", began + warm_up_s + number * interval_s)
        self._memory.prove_sight(self._result, self._first)
        digest = hashlib.sha256(self._gpu.read(self._first)).hexdigest()[:16]
        say("products", count=self._products, wrong=self._wrong_products, digest=digest)

    def _check_known_answer(self) -> None:
        """It shows that the whole sum is made, even on a GPU that has no other to agree with."""
        self._memory.fill(self._a, ONES)
        self._engine.multiply(self._a, self._a, self._result)
        wrong = self._memory.mismatch(self._result, Pattern(fixed_bits=self._engine.side_as_word))
        if wrong:
            wrong.tell("the product of ones", self._engine.place(wrong.first_byte))

    def _hold(self, event: str, until: float) -> None:
        began, batches = time.monotonic(), [self._batch()]
        while time.monotonic() < until:
            batches.append(self._batch())
        self._sensors.require_sole_use(own_contexts=1)
        rate = TERAFLOP_PER_PRODUCT * PRODUCTS_PER_BATCH * len(batches) / sum(batches)
        say(event, seconds=round(time.monotonic() - began, 2), rate=round(rate, 1), **self._sensors.summary())

    def _batch(self) -> float:
        """The seconds that its products took, without their comparisons."""
        for slot, stopwatch in enumerate(self._stopwatches):
            with stopwatch:
                self._engine.multiply(self._a, self._b, self._result, slot)
            self._memory.start_comparison(self._result, self._first)
        self._sensors.sample()
        seconds = sum(stopwatch.seconds() for stopwatch in self._stopwatches)
        for slot, wrong in enumerate(self._memory.mismatches()):
            self._products += 1
            self._wrong_products += bool(wrong)
            if wrong and self._wrong_products <= MOST_MISMATCHES_TOLD:
                wrong.tell(f"product {self._products}", self._engine.place(wrong.first_byte, slot))
        return seconds
