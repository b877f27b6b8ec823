"""The MPU-6050 as a driver like any other, for a node that reads more sensors with each sample."""

from array import array

from ..source import GAP, NOTHING, SAMPLE
from .mpu6050 import Fifo


class Sensor:
    def __init__(self, channels: list, rate_hz: float, board: dict) -> None:
        self._fifo = Fifo(channels, rate_hz, board, 0)
        self._fifo.connect()
        self.resolution = self._fifo.resolution

    def poll(self, now_ms: int) -> int:
        rows = self._fifo.drain(now_ms)
        return SAMPLE if rows > 0 else GAP if rows else NOTHING

    def read(self, values: array) -> None:
        for index in range(len(values)):
            values[index] = self._fifo.readings[index]
