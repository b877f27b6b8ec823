"""Keeps a site's state from flickering."""

from collections import deque

from ..events import UNKNOWN


class Smoother:
    """The commonest of the last `windows` labels. A tie leaves the state as it is."""

    __slots__ = ("_counts", "_labels", "_windows", "state")

    def __init__(self, windows: int) -> None:
        self._windows = windows
        self._labels: deque[str] = deque()
        self._counts: dict[str, int] = {}
        self.state = UNKNOWN

    def add(self, label: str) -> str:
        if self._windows == 1:
            self.state = label
            return label
        counts = self._counts
        self._labels.append(label)
        counts[label] = counts.get(label, 0) + 1
        if len(self._labels) > self._windows:
            counts[self._labels.popleft()] -= 1
        leader = max(counts, key=counts.__getitem__)
        if counts[leader] > counts.get(self.state, 0):
            self.state = leader
        return self.state

    def clear(self) -> None:
        """After a silence, the labels from before it say nothing about now."""
        self._labels.clear()
        self._counts.clear()
        self.state = UNKNOWN
