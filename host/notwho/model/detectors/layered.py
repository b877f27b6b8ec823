"""The host's decision, from what reached it."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..codes import Code, flag_missing
from ..layers import Layer, apply_layers, chained_width
from ..parts import Integers, Part


class LayerDetector(Part):
    """Class scores from layers over each sender's decoded code and missing flag."""

    kind: Literal["layers"]
    layers: tuple[Layer, ...]

    def check(self, codes: Sequence[Code], classes: int) -> None:
        if chained_width(self.layers, sum(code.width + 1 for code in codes)) != classes:
            raise ValueError("the detector does not give one score for each class")

    def decide(self, codes: Sequence[Code], values: NDArray[np.float64]) -> Integers:
        return np.asarray(apply_layers(self.layers, decoded(codes, values)).argmax(axis=1))


def decoded(codes: Sequence[Code], values: NDArray[np.float64]) -> Integers:
    """The inputs of a detector, from the senders' values side by side (NaN where missing)."""
    parts = np.split(values, np.cumsum([code.size for code in codes])[:-1], axis=1)
    return np.hstack(
        [
            flag_missing(code.decode(np.nan_to_num(part).astype(np.int64)), ~np.isnan(part[:, 0]))
            for code, part in zip(codes, parts, strict=True)
        ]
    )
