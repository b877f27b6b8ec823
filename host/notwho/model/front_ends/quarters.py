"""Statistics of each quarter of the window, which keep an event apart from before and after it.

They come statistic by statistic, for each signal and then each quarter: mean, minimum, maximum,
log deviation, log step at each lag. Samples that do not fill a quarter are the oldest, and unused.
"""

import numpy as np

from ..parts import Integers
from .base import Features, Signals, Work, log_distance

QUARTERS = 4
_SAMPLE, _LAG, _QUARTER = 31, 16, 1200  # instructions


class Quarters(Features):
    name = "quarters"
    usual_lags = (1,)

    @classmethod
    def span(cls, window: int) -> int:
        return window // QUARTERS

    @property
    def count(self) -> int:
        return QUARTERS * self.signals * (4 + len(self.lags))

    def work(self) -> Work:
        each = self.span(self.window) * (_SAMPLE + _LAG * len(self.lags)) + _QUARTER
        return Work(QUARTERS * self.signals * each, 0)

    def _compute(self, signals: Signals) -> Integers:
        span = self.span(self.window)
        parts = signals[..., -QUARTERS * span :].reshape(len(signals), -1, span)
        mean = parts.sum(axis=2, dtype=np.int32) // span
        steps = (parts[..., lag:] - parts[..., :-lag] for lag in self.lags)
        logs = [
            log_distance(differences, span) for differences in (parts - mean[..., None], *steps)
        ]
        return np.concatenate(
            [mean, parts.min(axis=2), parts.max(axis=2), *logs], axis=1, dtype=np.int64
        )
