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
