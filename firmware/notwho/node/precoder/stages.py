"""The layers, read from a program. Their buffers are made once."""

from array import array

from ..kernels.arithmetic import layers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeVar

    Buffer = TypeVar("Buffer")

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


class Layer:
    def __init__(self, spec: list, stream: "Any", tables: dict) -> None:
        rows, self._blocks, activation, threshold = spec
        size = 32 * self._blocks * rows
        self._rows = rows
        self._weights = read_into(stream, bytearray(size), size)
        self._scaling = read_into(stream, words(2 * rows), 8 * rows)
        self._outputs = padded(rows)
        # The activation's kernel, and its two arguments.
        if activation == "linear":
            self._curve: Any = None
        elif activation == "relu":
            self._curve = layers.shrink, -_VALUE_LIMIT, 0
        elif activation == "soft":
            self._curve = layers.shrink, -threshold, threshold
        else:
            if activation not in tables:
                tables[activation] = read_into(stream, array("h", bytes(514)), 514)
            self._curve = layers.look_up, tables[activation], int(activation == "sine")

    def apply(self, values: array) -> array:
        layers.multiply(self._weights, 0, 0, self._outputs, values, self._rows, self._blocks)
        layers.scale(0, 0, self._outputs, self._scaling, self._rows, _VALUE_LIMIT)
        if self._curve:
            self._curve[0](self._outputs, 0, self._rows, self._curve[1], self._curve[2])
        return self._outputs


def read_layers(specs: list, stream: "Any", tables: dict) -> "list[Layer]":
    return [Layer(spec, stream, tables) for spec in specs]


def apply_layers(chain: "list[Layer]", values: array) -> array:
    for layer in chain:
        values = layer.apply(values)
    return values
