"""The values that reach the host, as named columns, and how a frame's body fills them."""

import numpy as np
from numpy.typing import NDArray

from . import messages
from .messages import codes
from .schema import Model, Node

__all__ = ["codes", "columns", "node_columns", "read"]


def node_columns(model: Model, node: Node) -> list[str]:
    names = messages.names(model, node) if model.fields else range(node.code.size)
    return [f"code_{node.name}_{name}" for name in names]


def columns(model: Model) -> list[str]:
    """The senders' columns, side by side."""
    return [name for node in model.senders for name in node_columns(model, node)]


def read(model: Model, node: Node, frame_type: int, body: bytes) -> NDArray[np.float64] | None:
    """A value for each of the node's columns, or None if the body is malformed.

    `body` is what follows the window's number and the model's identity in the frame.
    """
    if model.fields:
        return messages.read(model, node, body)
    values = node.code.unpack(body)
    return None if values is None else values.astype(np.float64)
