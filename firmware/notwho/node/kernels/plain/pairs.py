"""Correlations, for a port without viper. Arguments named `_` only claim viper's registers."""

from .window import root

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array


def centre(
    _a: int, _b: int, _c: int, centred: "array", features: "array", ring: "array", layout: "array"
) -> None:
    """Each signal less its mean, narrowed to 9 bits, in whole blocks of 32."""
    signals, window = layout[1], layout[2]
    stride = (window + 31) // 32 * 32
    for signal in range(signals):
        mean = features[signal]
        reach = max(mean - features[signals + signal], features[2 * signals + signal] - mean)
        shift = 0
        while reach >> shift > 511:
            shift += 1
        first = 2 * window * signal + layout[3]
        for index in range(window):
            centred[stride * signal + index] = (ring[first + index] - mean) >> shift


def products(_a: int, _b: int, _c: int, sums: "array", centred: "array", layout: "array") -> None:
    """The inner product of each signal with every earlier one, and then with itself."""
    window = layout[2]
    stride = (window + 31) // 32 * 32
    at = 0
    for first in range(layout[1]):
        for second in range(first + 1):
            total, apart = 0, stride * (first - second)
            for index in range(stride * second, stride * second + window):
                total += centred[index] * centred[index + apart]
            sums[at] = total
            at += 1


def correlations(
    _a: int, _b: int, _c: int, features: "array", at: int, sums: "array", signals: int
) -> None:
    """Each pair's correlation, with 8 fractional bits. Leaves norms on the diagonal of `sums`."""
    for first in range(signals):
        row = first * (first + 1) // 2
        norm = sums[row + first] = root(sums[row + first]) + 1
        for second in range(first):
            product = sums[row + second]
            size = (abs(product) << 8) // (norm * sums[second * (second + 3) // 2])
            features[at] = -size if product < 0 else size
            at += 1
