"""From a driver's integer to the model's count, within the chip's 31-bit small integers.

Floats allocate, so they are used only here at the start. The result is within one count of the
trainer's `round((reading - offset) / step)`.
"""

from math import ceil, floor

_FULL = 16383
_SHIFT = 15
_LARGEST = (1 << 30) - 1


def _small(value: float) -> int:
    return max(-_LARGEST, min(_LARGEST, round(value)))


class Scale:
    def __init__(self, resolution: float, step: float, offset: float) -> None:
        """A negative `step` turns an axis round."""
        self._sign = -1 if step < 0 else 1
        gain = resolution / abs(step)
        centre = offset / resolution
        self._low = _small(ceil(centre - _FULL / gain))
        self._high = _small(floor(centre + _FULL / gain))
        self._zero = _small(centre)
        rest = (self._zero - centre) * gain
        # A reading much finer than a count loses its low bits, so that the gain keeps its own.
        self._coarsen = 0
        while gain < 0.25:
            gain *= 2
            self._coarsen += 1
        self._gain = _small(gain * (1 << _SHIFT))
        self._half = (1 << self._coarsen) >> 1
        self._rest = _small((rest + 0.5) * (1 << _SHIFT))

    def count(self, reading: int) -> int:
        if reading < self._low:
            return -_FULL * self._sign
        if reading > self._high:
            return _FULL * self._sign
        distance = (reading - self._zero + self._half) >> self._coarsen
        count = (distance * self._gain + self._rest) >> _SHIFT
        if count > _FULL:
            count = _FULL
        elif count < -_FULL:
            count = -_FULL
        return count * self._sign
