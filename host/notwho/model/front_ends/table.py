"""The kinds of front end, and how a model holds one. Nothing else asks which kind it is."""

from collections.abc import Sequence
from typing import Annotated, Any

from numpy.typing import NDArray
from pydantic import AfterValidator, PositiveInt

from ..layers import Scaling
from ..parts import Integers, Part
from .base import FEATURE_LIMIT, Features, Vector
from .quarters import Quarters
from .samples import Samples
from .statistics import Statistics

KINDS: dict[str, type[Features]] = {kind.name: kind for kind in (Statistics, Samples, Quarters)}


def _known(kind: str) -> str:
    if kind not in KINDS:
        raise ValueError(f"must be one of {', '.join(map(repr, KINDS))}")
    return kind


FrontEndName = Annotated[str, AfterValidator(_known)]


def usual_features(kind: str, window: int, channels: int, vectors: Sequence[Vector]) -> Features:
    """What training takes: the kind with those of its usual lags that fit the window."""
    make = KINDS[kind]
    lags = tuple(lag for lag in make.usual_lags if lag < make.span(window))
    return make(window, channels, tuple(vectors), lags)


class FrontEnd(Part):
    """From a window of counts to standardised features."""

    kind: FrontEndName
    lags: tuple[PositiveInt, ...] = ()
    scaling: Scaling

    def features(self, window: int, channels: int, vectors: Sequence[Vector]) -> Features:
        return KINDS[self.kind](window, channels, tuple(vectors), self.lags)

    def fits(self, window: int, channels: int, vectors: Sequence[Vector]) -> bool:
        features = self.features(window, channels, vectors)
        return features.fits() and features.count == len(self.scaling.bias)

    def apply(self, counts: NDArray[Any], vectors: Sequence[Vector]) -> Integers:
        """Windows by samples by channels, to windows by features."""
        _, window, channels = counts.shape
        unscaled = self.features(window, channels, vectors).describe(counts)
        return self.scaling.apply(unscaled, FEATURE_LIMIT)
