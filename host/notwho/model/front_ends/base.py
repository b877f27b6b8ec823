"""The integer front end: from a window of counts to standardised features."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveInt

from ..layers import ONE, Scaling
from ..parts import Integers, Part

COUNT_LIMIT = 16383  # three squares of this stay under 2**30
FEATURE_LIMIT = 8 * ONE
MAX_WINDOW = 4096
_OFFSET = COUNT_LIMIT + 1  # a node stores signals unsigned, which spares it the sign extension
_CORRELATION_BITS = 9  # MAX_WINDOW products of such values stay within 2**30
_BATCH_VALUES = 1 << 18

Kind = Literal["statistics", "samples"]
Vector = tuple[int, int, int]


class FrontEnd(Part):
    """Statistics describe a window wherever its movement starts; samples are the window itself."""

    kind: Kind
    lags: tuple[PositiveInt, ...] = ()
    scaling: Scaling

    def apply(self, counts: NDArray[Any], vectors: Sequence[Vector]) -> Integers:
        """Windows by samples by channels, to windows by features."""
        return self.scaling.apply(describe(counts, self.kind, vectors, self.lags), FEATURE_LIMIT)


def feature_count(kind: Kind, window: int, channels: int, vectors: int, lags: int) -> int:
    if kind == "samples":
        return window * channels
    signals = channels + vectors
    return signals * (5 + lags) + signals * (signals - 1) // 2


def describe(
    counts: NDArray[Any], kind: Kind, vectors: Sequence[Vector], lags: Sequence[int]
) -> Integers:
    """The features before scaling.

    Statistics cover each channel and each vector's magnitude, kind by kind: mean, minimum,
    maximum, samples above the mean, log deviation, log step at each lag, then correlations.
    """
    _, window, channels = counts.shape
    width = feature_count(kind, window, channels, len(vectors), len(lags))
    features = np.empty((len(counts), width), np.int64)
    batch = max(1, _BATCH_VALUES // (window * channels))
    for at in range(0, len(counts), batch):
        signals = counts[at : at + batch].clip(-COUNT_LIMIT, COUNT_LIMIT).transpose(0, 2, 1)
        signals = np.ascontiguousarray(signals, np.int32)
        if kind == "samples":
            features[at : at + batch] = signals.reshape(len(signals), -1) + _OFFSET
        else:
            lengths = [_root((signals[:, v] ** 2).sum(axis=1, keepdims=True)) for v in vectors]
            signals = np.concatenate([signals, *lengths], axis=1, dtype=np.int32)
            features[at : at + batch] = _statistics(signals + _OFFSET, lags)
    return features


def _statistics(signals: NDArray[np.int32], lags: Sequence[int]) -> Integers:
    window = signals.shape[2]
    mean = signals.sum(axis=2, dtype=np.int32) // window
    low, high = signals.min(axis=2), signals.max(axis=2)
    centred = signals - mean[..., None]
    steps = (signals[..., lag:] - signals[..., :-lag] for lag in lags)
    # Adding the window's length puts a floor of one count a sample under the logarithm.
    logs = [_log2(np.abs(d).sum(axis=2, dtype=np.int32) + window) for d in (centred, *steps)]
    shift = np.maximum(_bit_length(np.maximum(high - mean, mean - low)) - _CORRELATION_BITS, 0)
    correlations = _correlations(centred >> shift[..., None])
    above = np.count_nonzero(centred > 0, axis=2)
    return np.concatenate([mean, low, high, above, *logs, correlations], axis=1, dtype=np.int64)


def _correlations(centred: NDArray[np.int32]) -> Integers:
    """For each pair of signals, with 8 fractional bits. A constant signal gives zero."""
    exact = centred.astype(np.float64)
    products = (exact @ exact.transpose(0, 2, 1)).astype(np.int64)
    norms = _root(np.diagonal(products, axis1=1, axis2=2)) + 1
    first, second = np.tril_indices(centred.shape[1], -1)
    pairs = products[:, first, second]
    size: Integers = (np.abs(pairs) << 8) // (norms[:, first] * norms[:, second])
    return np.where(pairs < 0, -size, size)


def _root(values: NDArray[Any]) -> Integers:
    # Exact: a double's square root is correctly rounded, and these are under 2**31.
    return np.asarray(np.sqrt(values, dtype=np.float64), np.int64)


def _bit_length(values: NDArray[Any]) -> NDArray[np.int32]:
    return np.asarray(np.frexp(values.astype(np.float64))[1], np.int32)


def _log2(values: NDArray[Any]) -> Integers:
    """With 8 fractional bits, straight between powers of two."""
    power = _bit_length(values).astype(np.int64) - 1
    return (power << 8) + (values.astype(np.int64) << 8 >> power) - 256
