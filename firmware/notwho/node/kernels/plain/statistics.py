"""Each signal's statistics, for a port without viper. `plain.window` describes the arguments.

`features` holds one row for each statistic, with one entry for each signal.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array


def levels(_a: int, _b: int, _c: int, features: "array", ring: "array", layout: "array") -> None:
    """Rows 0 to 4: mean, minimum, maximum, samples above the mean, summed distance from it."""
    signals, window = layout[1], layout[2]
    for signal in range(signals):
        first = 2 * window * signal + layout[3]
        total = 0
        for at in range(first, first + window):
            total += ring[at]
        mean = low = high = total // window
        above = distance = 0
        for at in range(first, first + window):
            value = ring[at]
            if value > mean:
                above += 1
                distance += value - mean
                if value > high:
                    high = value
            else:
                distance += mean - value
                if value < low:
                    low = value
        features[signal] = mean
        features[signals + signal] = low
        features[2 * signals + signal] = high
        features[3 * signals + signal] = above
        features[4 * signals + signal] = distance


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
