"""Samples from an MPU-6050 alone, a batch at a time, so that the node can sleep in between."""

from array import array

from ..source import GAP, NOTHING, SAMPLE
from .guarded import Guarded
from .mpu6050 import Fifo
from .scale import Scales

_LONGEST_BATCH_MS = 1000


class Batched(Guarded):
    def __init__(self, channels: list, rate_hz: float, board: dict, hop: int) -> None:
        super().__init__()
        # The FIFO is drained for each window, and evenly in between where the loop wakes anyway.
        wait_ms = round(1000 * hop / rate_hz)
        wait_ms //= (wait_ms - 1) // _LONGEST_BATCH_MS + 1
        wait_ms += wait_ms // 16  # a beacon can stretch a hop by so much
        self._fifo = fifo = Fifo(channels, rate_hz, board, wait_ms)
        self.readings, self.resolution = fifo.readings, fifo.resolution
        self.sample = array("h", bytes(2 * len(self.readings)))
        self._scales = Scales(channels, self.resolution)

    def wait_ms(self, now_ms: int) -> int:
        return self._fifo.wait_ms if self._started else Guarded.wait_ms(self, now_ms)

    def _start(self) -> None:
        self._fifo.connect()

    def _sample(self, now: int) -> int:
        self.rows = self._fifo.drain(now)
        if self.rows <= 0:
            return GAP if self.rows else NOTHING
        self._scales.apply(self.readings, self.sample, self.rows)
        return SAMPLE
