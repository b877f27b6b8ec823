"""The check of how a node is worn, derived from the means of its channels in training.

It is no part of the model, so it leaves a model's identity alone and serves older models too.
"""

import math
from typing import Any

import numpy as np

from notwho.common.units import GRAVITY, find_unit

from .schema import Model, Node

# In g, along the direction that was up in training. All were chosen on training people.
_STEADY = 0.75  # a lower mean says that the node had no usual way up, as on a wrist
_UPRIGHT, _SIDEWAYS, _INVERTED = 0.6, 0.3, -0.6
_MOVING = 0.3  # between one look and the next, summed over the axes
_MEMORY_S, _EVIDENCE_S = 5, 40
_SLOWEST_S = 10  # between windows


def wearing_spec(model: Model, node: Node) -> dict[str, Any] | None:
    """What the node's `Wearing` reads, in counts. None if no accelerometer had a steady way up."""
    hop_s = model.hop / model.rate_hz
    for axes in node.vectors if hop_s <= _SLOWEST_S else ():
        channels = [node.channels[axis] for axis in axes]
        units = {find_unit(channel.unit, "acceleration") for channel in channels}
        if len(units) > 1 or (unit := units.pop()) is None:
            continue
        mean = np.array([channel.mean for channel in channels]) * unit.scale / GRAVITY
        if not _STEADY <= np.linalg.norm(mean) <= 2 - _STEADY:
            continue
        one_g, every = GRAVITY / unit.scale / channels[0].step, math.ceil(1 / hop_s)
        return {
            "axes": axes,
            "up": np.rint(256 * mean / np.linalg.norm(mean)).astype(int).tolist(),
            "every": every,
            "looks": math.ceil(_EVIDENCE_S / (every * hop_s)),
            "weight": min(round(256 * every * hop_s / _MEMORY_S), 256),
            "bounds": [round(bound * one_g) for bound in (_UPRIGHT, _SIDEWAYS, _INVERTED)],
            "moving": round(_MOVING * one_g),
        }
    return None
