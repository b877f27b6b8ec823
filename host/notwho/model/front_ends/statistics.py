"""Statistics of the whole window, which describe a movement wherever it starts.

They come statistic by statistic, for each signal: mean, minimum, maximum, samples above the mean,
log deviation, log step at each lag. Then come the correlations.
"""

import numpy as np

from ..parts import Integers
from .base import Features, Signals, Work, bit_length, log_distance, root

_CORRELATION_BITS = 9  # MAX_WINDOW products of such values stay within 2**30
_BLOCK = 32  # products are summed in whole blocks
_SAMPLE, _LAG, _PRODUCT, _PAIR = 52, 18, 9.5, 370  # instructions


class Statistics(Features):
    name = "statistics"
    usual_lags = (1, 4, 12)

    @property
    def count(self) -> int:
        return self.signals * (5 + len(self.lags)) + self.signals * (self.signals - 1) // 2

    def work(self) -> Work:
        values, pairs = self.window * self.signals, self.signals * (self.signals + 1) // 2
        products = _PRODUCT * _BLOCK * -(-self.window // _BLOCK)
        instructions = values * (_SAMPLE + _LAG * len(self.lags)) + pairs * (products + _PAIR)
        return Work(instructions, 4 * (pairs + (_BLOCK + 1) * self.signals))

    def _compute(self, signals: Signals) -> Integers:
        mean = signals.sum(axis=2, dtype=np.int32) // self.window
        low, high = signals.min(axis=2), signals.max(axis=2)
        centred = signals - mean[..., None]
        steps = (signals[..., lag:] - signals[..., :-lag] for lag in self.lags)
        logs = [log_distance(differences, self.window) for differences in (centred, *steps)]
        shift = np.maximum(bit_length(np.maximum(high - mean, mean - low)) - _CORRELATION_BITS, 0)
        correlations = _correlations(centred >> shift[..., None])
        above = np.count_nonzero(centred > 0, axis=2)
        return np.concatenate([mean, low, high, above, *logs, correlations], axis=1, dtype=np.int64)


def _correlations(centred: Signals) -> Integers:
    """For each pair of signals, with 8 fractional bits. A constant signal gives zero."""
    exact = centred.astype(np.float64)
    products = (exact @ exact.transpose(0, 2, 1)).astype(np.int64)
    norms = root(np.diagonal(products, axis1=1, axis2=2)) + 1
    first, second = np.tril_indices(centred.shape[1], -1)
    pairs = products[:, first, second]
    size: Integers = (np.abs(pairs) << 8) // (norms[:, first] * norms[:, second])
    return np.where(pairs < 0, -size, size)
