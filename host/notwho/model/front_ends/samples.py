"""The window itself, channel after channel."""

from .base import Features, Signals, Work


class Samples(Features):
    name = "samples"
    has_magnitudes = False

    @property
    def count(self) -> int:
        return self.window * self.channels

    def work(self) -> Work:
        return Work(0, 0)

    def _compute(self, signals: Signals) -> Signals:
        return signals.reshape(len(signals), -1)
