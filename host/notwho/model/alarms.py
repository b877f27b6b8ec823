"""Alarms as the host sees them, and its answers."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from notwho.node.primal.alarms import ID_BYTES
from notwho.node.primal.message import RAISED

from . import messages
from .fields import fields_of

if TYPE_CHECKING:
    from .schema import Model, Node


@dataclass(frozen=True)
class Alarm:
    node: str
    id: int  # with the node, names this alarm however often it is repeated
    age: int | None  # windows between the reading and the frame, if the node said
    details: dict[str, Any]  # the other fields that were sent, in words and units


def read_alarm(model: "Model", node: "Node", body: bytes) -> Alarm | None:
    """None if the body is malformed."""
    row = messages.read(model, node, body) if model.events else None
    if row is None or not body[0] & RAISED:
        return None
    return describe(model, node, int.from_bytes(body[-ID_BYTES:], "little"), row)


def describe(model: "Model", node: "Node", alarm_id: int, row: NDArray[np.float64]) -> Alarm:
    fields, first = fields_of(model), messages.mask_at(model)
    kinds = [f"{channel.name} {side}" for channel in node.channels for side in ("low", "high")]
    details: dict[str, Any] = {
        name: words[int(row[at])]
        for name, at, words in (
            ("node", first + 1, [other.name for other in model.nodes]),
            ("location", first + 2, fields.locations),
            ("event", messages.EVENT_AT, kinds),
            ("sensor", messages.SENSOR_AT, fields.sensor_types),
        )
        if not np.isnan(row[at])
    }
    if not np.isnan(counts := row[messages.value_at(model)]).any():
        details["value"] = {
            channel.name: float(f"{count * channel.step + channel.offset:.7g}")
            for channel, count in zip(node.channels, counts, strict=True)
        }
    age = row[messages.TIME_AT]
    return Alarm(node.name, alarm_id, None if np.isnan(age) else int(age), details)


def acknowledgement(alarm_id: int) -> bytes:
    return alarm_id.to_bytes(ID_BYTES, "little")


def acknowledged(body: bytes) -> int | None:
    """The alarm whose feedback a node confirms, or None if the body is malformed."""
    return int.from_bytes(body, "little") if len(body) == ID_BYTES else None


def feedback(alarm_id: int, true: bool) -> bytes:
    return acknowledgement(alarm_id) + bytes([true])
