"""From a fitted NT to the integer layers of a node."""

import numpy as np

from notwho.model.layers import Layer
from notwho.trainer.methods.quantise import quantise_layer

from .estimator import NT
from .measures import Floats

_CLIPPED = 1e-3  # share of the training samples with a value beyond the range of a level
_HEADROOM = 1.25  # for classes that are enrolled later


def weight_bytes(inputs: int, size: int, code: str) -> int:
    """The coupled code needs both maps, and a layer that adds their outputs."""
    return 2 * size * (inputs + size) if code == "coupled" else size * inputs


def zero_layers(inputs: int, size: int) -> tuple[Layer, ...]:
    """Layers whose code is always zero."""
    return (quantise_layer(np.zeros((size, inputs))),)


def quantise(fitted: NT, samples: Floats) -> tuple[Layer, ...]:
    """Layers that compute the plain code, scaled so that the samples' codes span [-1, 1).

    One gain serves all rows: a gain for each would change the distances between codes.
    """
    largest = np.quantile(np.abs(fitted.transform(samples)).max(axis=1), 1 - _CLIPPED)
    gain = 1 / (_HEADROOM * max(float(largest), fitted.sparsity, 1e-9))
    coupled = fitted.code == "coupled"
    maps = [fitted.components_, fitted.ambiguous_components_] if coupled else [fitted.components_]
    weights = gain * np.vstack(maps)
    threshold = gain * fitted.sparsity
    layers = [
        quantise_layer(weights, -weights @ fitted.mean_, "soft", per_row=True, threshold=threshold)
    ]
    if coupled:
        layers.append(quantise_layer(np.tile(np.eye(fitted.n_components), 2)))
    return tuple(layers)
