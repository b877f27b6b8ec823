"""A filtered message as a row of numbers, NaN where a field was dropped.

The row is the mask and then the fields, in the order of their bits. A node that detects events
puts a 1 before them for an alarm, and a 0 for a quiet window.
"""

import struct
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from notwho.node.primal import message
from notwho.node.primal.alarms import ID_BYTES

from .fields import fields_of
from .parts import Integers

if TYPE_CHECKING:
    from .schema import Model, Node

# Counted from the row's end, so that they do not depend on the size of the value.
TIME_AT, EVENT_AT, SENSOR_AT = -3, -2, -1


def raises_alarms(model: "Model") -> bool:
    return model.events is not None and model.events.organisation != "centralised"


def mask_at(model: "Model") -> int:
    return int(raises_alarms(model))


def value_at(model: "Model") -> slice:
    return slice(mask_at(model) + 3, TIME_AT)


def value_size(model: "Model", node: "Node") -> int:
    return len(node.channels) if model.events else node.code.size


def value_bytes(model: "Model", node: "Node") -> int:
    return 2 * len(node.channels) if model.events else node.code.byte_count


def longest(model: "Model", node: "Node") -> int:
    """Bytes in the longest body that the node can send."""
    if model.fields is None or node.name not in model.fields.nodes:
        return node.code.byte_count
    chosen = model.fields.nodes[node.name]
    mask = int(np.bitwise_or.reduce(chosen.host_masks())) | model.fields.neighbour_needs
    length = message.offset(mask, message.FRESH, value_bytes(model, node))
    return max(2, length + ID_BYTES * raises_alarms(model))


def names(model: "Model", node: "Node") -> list[str]:
    values = map(str, range(value_size(model, node)))
    first = ["alarm"] if raises_alarms(model) else []
    return [*first, "fields", "node", "location", *values, "time", "event", "sensor"]


def rows(
    model: "Model", node: "Node", masks: Integers, values: Integers, events: Integers
) -> NDArray[np.float64]:
    """The messages of several windows, each sent in its own window."""
    chosen = fields_of(model).nodes[node.name]
    contents: list[int | Integers]
    contents = [chosen.number, chosen.location, values, 0, events[:, None], chosen.sensor]
    fields = [np.where(masks[:, None] >> bit & 1, c, np.nan) for bit, c in enumerate(contents)]
    raised = [masks >= message.RAISED] if raises_alarms(model) else []
    return np.column_stack([*raised, masks & ~message.RAISED, *fields])


def read(model: "Model", node: "Node", body: bytes) -> NDArray[np.float64] | None:
    """The row of one message, or None if it is malformed."""
    fields, size = fields_of(model), value_bytes(model, node)
    if not body:
        return None
    mask, raised = body[0] & ~message.RAISED, body[0] >= message.RAISED
    if len(body) != message.offset(mask, message.FRESH, size) + ID_BYTES * raised:
        return None
    if raised and not raises_alarms(model):
        return None
    first = mask_at(model)
    row = np.full(first + value_size(model, node) + 6, np.nan)
    row[0] = raised
    row[first] = mask
    event_types = 2 * len(node.channels) if model.events else len(model.classes)
    for field, column, layout, limit in (
        (message.NODE, first + 1, "<H", len(model.nodes)),
        (message.LOCATION, first + 2, "<H", len(fields.locations)),
        (message.TIME, TIME_AT, "<H", message.OLDEST + 1),
        (message.EVENT, EVENT_AT, "B", event_types),
        (message.SENSOR, SENSOR_AT, "B", len(fields.sensor_types)),
    ):
        if mask & field:
            (row[column],) = struct.unpack_from(layout, body, message.offset(mask, field, size))
            if row[column] >= limit:
                return None
    if mask & message.VALUE:
        packed = bytes(body[message.offset(mask, message.VALUE, size) :][:size])
        values = np.frombuffer(packed, "<i2") if model.events else node.code.unpack(packed)
        if values is None:
            return None
        row[value_at(model)] = values
    return row


def split(model: "Model", values: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    """Each sender's part of the columns."""
    widths = [mask_at(model) + value_size(model, node) + 6 for node in model.senders]
    return np.split(values, np.cumsum(widths)[:-1], axis=-1)


def codes(model: "Model", values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The columns that the model would have without its filter, NaN where a code was dropped."""
    if model.fields is None:
        return values
    at = slice(0, 1) if model.events else value_at(model)
    return np.concatenate([part[..., at] for part in split(model, values)], axis=-1)
