"""The front end, for a port without viper. Arguments named `_` only claim viper's registers.

`layout` holds the numbers of channels, signals and samples a window, the position of the oldest
sample, and then the three channels of each vector. `ring` holds each signal's samples twice
over, so that a window is never split, and with an offset, so that none is negative.
`features` holds one row for each statistic, with one entry for each signal.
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


def push(_a: int, _b: int, _c: int, ring: "array", sample: "array", layout: "array") -> None:
    """Store one count for each channel, and each vector's magnitude."""
    channels, window, position = layout[0], layout[2], layout[3]
    for signal in range(layout[1]):
        if signal < channels:
            value = max(1 - _OFFSET, min(_OFFSET - 1, sample[signal]))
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


def extremes(_a: int, _b: int, _c: int, features: "array", ring: "array", layout: "array") -> None:
    """Rows 0 to 2: mean, minimum and maximum."""
    signals, window = layout[1], layout[2]
    for signal in range(signals):
        first = 2 * window * signal + layout[3]
        total, low, high = 0, ring[first], ring[first]
        for at in range(first, first + window):
            value = ring[at]
            total += value
            if value < low:
                low = value
            if value > high:
                high = value
        features[signal] = total // window
        features[signals + signal] = low
        features[2 * signals + signal] = high


def deviations(
    _a: int, _b: int, _c: int, features: "array", centred: "array", ring: "array", layout: "array"
) -> None:
    """Rows 3 and 4: samples above the mean, and the summed distance from it.

    `centred` gets each signal less its mean, narrowed to 9 bits, in whole blocks of 32.
    """
    signals, window = layout[1], layout[2]
    stride = (window + 31) // 32 * 32
    for signal in range(signals):
        mean = features[signal]
        reach = max(mean - features[signals + signal], features[2 * signals + signal] - mean)
        shift = above = total = 0
        while reach >> shift > 511:
            shift += 1
        first = 2 * window * signal + layout[3]
        for index in range(window):
            value = ring[first + index] - mean
            above += value > 0
            total += abs(value)
            centred[stride * signal + index] = value >> shift
        features[3 * signals + signal] = above
        features[4 * signals + signal] = total


def steps(
    _a: int, _b: int, _c: int, features: "array", ring: "array", layout: "array", row: int, lag: int
) -> None:
    """The summed distance between samples `lag` apart."""
    signals, window = layout[1], layout[2]
    for signal in range(signals):
        first = 2 * window * signal + layout[3]
        total = 0
        for at in range(first, first + window - lag):
            total += abs(ring[at + lag] - ring[at])
        features[row * signals + signal] = total


def logarithms(_a: int, _b: int, features: "array", first: int, end: int, floor: int) -> None:
    """log2(feature + floor) with 8 fractional bits, straight between powers of two."""
    for index in range(first, end):
        value, power = features[index] + floor, 0
        while value >> power > 1:
            power += 1
        fraction = value >> (power - 8) if power > 8 else value << (8 - power)
        features[index] = (power << 8) + fraction - 256
