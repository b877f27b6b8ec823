"""What the rest of the product may ask of a kind of front end."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..layers import ONE
from ..parts import Integers

COUNT_LIMIT = 16383  # three squares of this stay under 2**30
FEATURE_LIMIT = 8 * ONE
MAX_WINDOW = 4096
_OFFSET = COUNT_LIMIT + 1  # a node stores signals unsigned, which spares it the sign extension
_BATCH_VALUES = 1 << 18

Vector = tuple[int, int, int]
Signals = NDArray[np.int32]  # windows by signals by samples, as a node stores them


class Work(NamedTuple):
    """For one window, beyond storing the samples and scaling the features."""

    instructions: float  # on Xtensa, which benchmarks/node.py compares with a count on chip code
    buffer_bytes: int


@dataclass(frozen=True)
class Features(ABC):
    """One kind's features, before scaling, for one node's window and channels."""

    name: ClassVar[str]  # in a model file, and of the module on the node
    usual_lags: ClassVar[tuple[int, ...]] = ()
    has_magnitudes: ClassVar[bool] = True  # each vector's length is a signal, after the channels

    window: int
    channels: int
    vectors: tuple[Vector, ...]
    lags: tuple[int, ...]

    @property
    @abstractmethod
    def count(self) -> int:
        """Features of a window."""

    @abstractmethod
    def work(self) -> Work:
        """What the node's kernels spend."""

    @abstractmethod
    def _compute(self, signals: Signals) -> NDArray[Any]:
        """Windows by features, bit for bit as the node's kernels give them."""

    @classmethod
    def span(cls, window: int) -> int:
        """The fewest samples that a feature covers. Every lag is shorter."""
        return window

    @property
    def measured(self) -> tuple[Vector, ...]:
        """The vectors whose magnitudes are signals."""
        return self.vectors if self.has_magnitudes else ()

    @property
    def signals(self) -> int:
        return self.channels + len(self.measured)

    def fits(self) -> bool:
        axes = (axis for vector in self.vectors for axis in vector)
        within = all(0 <= axis < self.channels for axis in axes)
        return within and max(self.lags, default=0) < self.span(self.window)

    def spec(self) -> dict[str, Any]:
        """What the node's module reads in its program."""
        return {
            "kind": self.name,
            "channels": self.channels,
            "window": self.window,
            "axes": [axis for vector in self.measured for axis in vector],
            "lags": self.lags,
            "features": self.count,
        }

    def describe(self, counts: NDArray[Any]) -> Integers:
        """Windows by samples by channels, to windows by features."""
        features = np.empty((len(counts), self.count), np.int64)
        batch = max(1, _BATCH_VALUES // (self.window * self.channels))
        for at in range(0, len(counts), batch):
            signals = counts[at : at + batch].clip(-COUNT_LIMIT, COUNT_LIMIT).transpose(0, 2, 1)
            signals = np.ascontiguousarray(signals, np.int32)
            lengths = [root((signals[:, v] ** 2).sum(axis=1, keepdims=True)) for v in self.measured]
            signals = np.concatenate([signals, *lengths], axis=1, dtype=np.int32)
            features[at : at + batch] = self._compute(signals + _OFFSET)
        return features


def root(values: NDArray[Any]) -> Integers:
    # Exact: a double's square root is correctly rounded, and these are under 2**31.
    return np.asarray(np.sqrt(values, dtype=np.float64), np.int64)


def bit_length(values: NDArray[Any]) -> NDArray[np.int32]:
    return np.asarray(np.frexp(values.astype(np.float64))[1], np.int32)


def log_distance(differences: NDArray[Any], samples: int) -> Integers:
    """log2 of the summed sizes on the last axis: 8 fractional bits, straight between powers of 2.

    Adding `samples` puts a floor of one count a sample under the logarithm.
    """
    total = np.abs(differences).sum(axis=-1, dtype=np.int64) + samples
    power = bit_length(total).astype(np.int64) - 1
    return np.asarray((power << 8) + (total << 8 >> power) - 256)
