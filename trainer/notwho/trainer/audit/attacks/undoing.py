"""The attacker who knows the model: codes worked back through every layer, as far as they go."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from notwho.model.layers import ONE, Layer
from notwho.model.schema import Model, Node
from notwho.model.senders.table import sender_of

from .views import Matrix

Array = NDArray[np.float64]

_EDGE = 1 / ONE
_NEGLIGIBLE = 1e-3  # of the largest singular value: below it a direction holds only rounding


def _before_activation(layer: Layer, outputs: Array) -> Array:
    """What ReLU and the soft threshold set to zero is lost, and stays zero."""
    match layer.activation:
        case "logistic":
            outputs = logit(outputs.clip(_EDGE, 1 - _EDGE))
        case "tanh":
            outputs = np.arctanh(outputs.clip(_EDGE - 1, 1 - _EDGE))
        case "sine":
            outputs = np.arcsin(outputs.clip(-1, 1))
        case "soft":
            outputs = outputs + np.sign(outputs) * layer.threshold / ONE
    return outputs


def preimage(layers: Sequence[Layer], outputs: Array) -> Array:
    """The shortest inputs that come closest to giving these outputs."""
    for layer in reversed(layers):
        scale = layer.scaling.scale
        sums = _before_activation(layer, outputs) - layer.scaling.bias * scale / ONE
        outputs = sums @ np.linalg.pinv(layer.weights * scale[:, None], rtol=_NEGLIGIBLE).T
    return outputs


def _inputs(model: Model, node: Node, outputs: Array) -> list[Array]:
    """From a node's outputs to its features, and through a head to those of its members."""
    members = model.members(node.name)
    if not members:
        return [preimage(node.layers, outputs)]
    fused, at, found = preimage(node.fusion, outputs), 0, []
    if node.front_end:
        found, at = [preimage(node.layers, fused[:, : node.own_width])], node.own_width + 1
    for member in members:
        code = fused[:, at : at + member.code.width]
        found += _inputs(model, member, code) if member.code.kind == "levels" else [code]
        at += member.code.width + 1
    return found


def undo(model: Model, values: Array) -> Matrix | None:
    """None if no sender's code can be worked back. A decision has nothing to undo."""
    if not sender_of(model).precodes or all(node.code.kind != "levels" for node in model.reporters):
        return None
    sizes = [node.code.size for node in model.reporters]
    parts = np.split(sender_of(model).codes(values), np.cumsum(sizes)[:-1], axis=1)
    found = []
    for node, part in zip(model.reporters, parts, strict=True):
        absent = np.isnan(part[:, :1])
        outputs = node.code.decode(np.nan_to_num(part).astype(np.int64)) / ONE
        if node.code.kind == "levels":
            outputs = np.hstack(_inputs(model, node, outputs))
        found += [outputs * ~absent, absent]
    return np.hstack(found, dtype=np.float32)
