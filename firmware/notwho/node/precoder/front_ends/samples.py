"""The window itself."""

from ...kernels.arithmetic import window
from .base import FrontEnd


class Samples(FrontEnd):
    def describe(self) -> None:
        window.samples(0, self.features, 0, self.ring, self.layout)
