"""The layers, read from a program. Their buffers are made once.

The heap is shared with Wi-Fi. So once it holds a certain amount of weights, a layer's stay in the
program's file, and are read for each window, a block of 32 inputs at a time.
"""

from array import array

from ..kernels.arithmetic import layers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeVar

    Buffer = TypeVar("Buffer")

_VALUE_LIMIT = 32767
_MOST_HELD = 12 * 1024  # bytes of weights


def words(count: int) -> array:
    return array("i", bytes(4 * count))


def padded(count: int) -> array:
    """Room for a layer's inputs, which it reads in whole blocks of 32."""
    return words((count + 31) // 32 * 32)


def read_into(stream: "Any", buffer: "Buffer", size: int) -> "Buffer":
    if stream.readinto(buffer) != size:
        raise ValueError("the program is cut short")
    return buffer


def blocks_held(rows: int, blocks: int, held: int) -> int:
    """How many of a layer's blocks are in RAM at once, after `held` bytes of earlier layers."""
    return blocks if held + 32 * blocks * rows <= _MOST_HELD else 1


class Layer:
    def __init__(self, spec: list, stream: "Any", tables: dict, held: int) -> None:
        rows, self._blocks, activation, threshold = spec
        self._rows = rows
        self.size = 32 * rows * blocks_held(rows, self._blocks, held)
        self.stream: Any = None
        start = stream.tell()
        self._weights = read_into(stream, bytearray(self.size), self.size)
        if self.size < 32 * rows * self._blocks:
            self.stream, self._start, self._block = stream, start, 0
            stream.seek(start + 32 * rows * self._blocks)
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
        if self.stream:
            self._multiply_from_file(values)
        else:
            layers.multiply(self._weights, 0, 0, self._outputs, values, self._rows, self._blocks)
        layers.scale(0, 0, self._outputs, self._scaling, self._rows, _VALUE_LIMIT)
        if self._curve:
            self._curve[0](self._outputs, 0, self._rows, self._curve[1], self._curve[2])
        return self._outputs

    def _multiply_from_file(self, values: array) -> None:
        self.stream.seek(self._start)
        self._block = 0
        while self._block < self._blocks:
            read_into(self.stream, self._weights, self.size)
            layers.multiply(self._weights, self._block, 0, self._outputs, values, self._rows, 1)
            self._block += 1


def read_layers(specs: list, stream: "Any") -> "list[Layer]":
    chain, tables = [], {}
    for spec in specs:
        chain.append(Layer(spec, stream, tables, sum(layer.size for layer in chain)))
    return chain


def apply_layers(chain: "list[Layer]", values: array) -> array:
    for layer in chain:
        values = layer.apply(values)
    return values
