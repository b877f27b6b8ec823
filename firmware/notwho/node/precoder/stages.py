"""The front end and the layers, read from a program. Their buffers are made once."""

from array import array

from ..kernels import arithmetic
from ..kernels.arithmetic import layers, window

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeVar

    Buffer = TypeVar("Buffer")

_FEATURE_LIMIT = 8192
_VALUE_LIMIT = 32767


def words(count: int) -> array:
    return array("i", bytes(4 * count))


def padded(count: int) -> array:
    """Room for a layer's inputs, which it reads in whole blocks of 32."""
    return words((count + 31) // 32 * 32)


def read_into(stream: "Any", buffer: "Buffer", size: int) -> "Buffer":
    if stream.readinto(buffer) != size:
        raise ValueError("the program is cut short")
    return buffer


class FrontEnd:
    """A sliding window, and its standardised features."""

    def __init__(self, spec: dict, stream: "Any") -> None:
        channels, length, axes = spec["channels"], spec["window"], spec["axes"]
        signals = channels + len(axes) // 3
        self.layout = array("i", [channels, signals, length, 0] + axes)
        self.ring = array("H", bytes(4 * length * signals))
        self._count = count = spec["features"]
        self._features = padded(count)
        self._scaling = read_into(stream, words(2 * count), 8 * count)
        self._lags = spec["lags"] if spec["kind"] == "statistics" else None
        if self._lags is not None:
            self._centred = words((length + 31) // 32 * 32 * signals)
            self._sums = words(signals * (signals + 1) // 2)

    def apply(self) -> array:
        features, ring, layout = self._features, self.ring, self.layout
        pairs, statistics = arithmetic.pairs, arithmetic.statistics
        if self._lags is None:
            window.samples(0, features, 0, ring, layout)
        else:
            statistics.levels(0, 0, 0, features, ring, layout)
            row, signals = 5, layout[1]
            for lag in self._lags:
                statistics.steps(0, 0, 0, features, ring, layout, row, lag)
                row += 1
            statistics.logarithms(0, 0, features, 4 * signals, row * signals, layout[2])
            pairs.centre(0, 0, 0, self._centred, features, ring, layout)
            pairs.products(0, 0, 0, self._sums, self._centred, layout)
            pairs.correlations(0, 0, 0, features, row * signals, self._sums, signals)
        layers.scale(0, 0, features, self._scaling, self._count, _FEATURE_LIMIT)
        return features


def read_layers(specs: list, stream: "Any", tables: dict) -> list:
    """Each layer as its weights, scaling, outputs, size, and activation with two arguments."""
    chain = []
    for rows, blocks, activation, threshold in specs:
        size = 32 * blocks * rows
        weights = read_into(stream, bytearray(size), size)
        scaling = read_into(stream, words(2 * rows), 8 * rows)
        if activation == "linear":
            curve = None, 0, 0
        elif activation == "relu":
            curve = layers.shrink, -_VALUE_LIMIT, 0
        elif activation == "soft":
            curve = layers.shrink, -threshold, threshold
        else:
            if activation not in tables:
                tables[activation] = read_into(stream, array("h", bytes(514)), 514)
            curve = layers.look_up, tables[activation], int(activation == "sine")
        chain.append((weights, scaling, padded(rows), rows, blocks) + curve)
    return chain


def apply_layers(chain: list, values: array) -> array:
    for weights, scaling, outputs, rows, blocks, activate, first, second in chain:
        layers.multiply(weights, 0, 0, outputs, values, rows, blocks)
        layers.scale(0, 0, outputs, scaling, rows, _VALUE_LIMIT)
        if activate:
            activate(outputs, 0, rows, first, second)
        values = outputs
    return values
