"""A site's state: its windows' labels, smoothed, and unknown once they stop."""

import math

from ..events import UNKNOWN, StateChange
from .output import Output
from .smoothing import Smoother


class State:
    def __init__(self, site: str, windows: int, output: Output) -> None:
        self.value = UNKNOWN
        self.since = output.wall
        self.updated = -math.inf
        self._site = site
        self._smoother = Smoother(windows)
        self._output = output

    def vote(self, label: str) -> None:
        self.set(self._smoother.add(label))

    def set(self, value: str) -> None:
        output = self._output
        self.updated = output.now
        if value != self.value:
            self.value, self.since = value, output.wall
            output.events.append(StateChange(self._site, output.wall, value))

    def lose(self) -> None:
        self._smoother.clear()
        self.set(UNKNOWN)
        self.updated = -math.inf
