"""The sliding window, for a port without viper. Arguments named `_` only claim viper's registers.

`layout` holds the numbers of channels, signals and samples a window, the position of the oldest
sample, and then the three channels of each vector. `ring` holds each signal's samples twice
over, so that a window is never split, and with an offset, so that none is negative.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array

_OFFSET = 16384


def root(square: int) -> int:
    value, bit = 0, 16384
    while bit:
        if (value + bit) * (value + bit) <= square:
            value += bit
        bit >>= 1
    return value


def push(rows: int, _a: int, _b: int, ring: "array", counts: "array", layout: "array") -> None:
    """Store `rows` samples: a count for each channel, and each vector's magnitude."""
    for row in range(rows):
        _push(ring, counts, row * layout[0], layout)


def _push(ring: "array", counts: "array", first: int, layout: "array") -> None:
    channels, window, position = layout[0], layout[2], layout[3]
    for signal in range(layout[1]):
        if signal < channels:
            value = max(1 - _OFFSET, min(_OFFSET - 1, counts[first + signal]))
        else:
            square = 0
            for axis in range(3):
                channel = layout[4 + 3 * (signal - channels) + axis]
                value = ring[2 * window * channel + position] - _OFFSET
                square += value * value
            value = root(square)
        at = 2 * window * signal + position
        ring[at] = ring[at + window] = value + _OFFSET
    layout[3] = (position + 1) % window


def samples(_a: int, features: "array", _b: int, ring: "array", layout: "array") -> None:
    """The window itself, channel after channel."""
    window = layout[2]
    for channel in range(layout[0]):
        first = 2 * window * channel + layout[3]
        for index in range(window):
            features[window * channel + index] = ring[first + index]
