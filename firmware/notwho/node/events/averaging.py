"""An event node's reading: the mean of each channel over the latest window."""

from array import array

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


class Averager:
    def __init__(self, window: int, channels: int) -> None:
        self._window = window
        self._ring = array("h", bytearray(2 * window * channels))
        self._sums = array("i", [0] * channels)
        self._reading = array("h", [0] * channels)
        self._at = 0
        self.missing = window

    def clear(self) -> None:
        self.missing = self._window

    def push(self, sample: "Sequence[int]") -> None:
        at = self._at
        for channel in range(len(self._sums)):
            self._sums[channel] += sample[channel] - self._ring[at]
            self._ring[at] = sample[channel]
            at += 1
        self._at = at % len(self._ring)
        if self.missing:
            self.missing -= 1

    def reading(self) -> "Sequence[int]":
        for channel in range(len(self._sums)):
            self._reading[channel] = self._sums[channel] // self._window
        return self._reading
