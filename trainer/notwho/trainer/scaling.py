"""From a floating-point scale to the integer one of a model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from notwho.model.layers import MAX_SHIFT, MULTIPLIER_BITS, Scaling


def fixed_scaling(bias: NDArray[Any], scale: NDArray[Any]) -> Scaling:
    """(value + bias) × scale, with the scale (one, or one a row) kept to 15 significant bits."""
    shift = (MULTIPLIER_BITS - np.frexp(scale)[1]).clip(0, MAX_SHIFT)
    multiplier = np.minimum(np.rint(scale * 2.0**shift), 2**MULTIPLIER_BITS - 1)
    return Scaling(bias=np.rint(bias), multiplier=multiplier, shift=shift)
