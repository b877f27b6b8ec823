"""The last minutes of live codes. They are kept only for a model with a gallery to enrol into."""

from array import array
from collections import deque

SECONDS = 300
_MOST_WINDOWS = 1000


class RecentCodes:
    def __init__(self) -> None:
        self._windows: deque[tuple[float, str, array[float]]] = deque(maxlen=_MOST_WINDOWS)

    def add(self, now: float, model: str, values: tuple[float, ...]) -> None:
        self._windows.append((now, model, array("f", values)))
        self.expire(now)

    def expire(self, now: float) -> None:
        while self._windows and self._windows[0][0] < now - SECONDS:
            self._windows.popleft()

    def with_ages(self, now: float) -> list[tuple[float, str, list[float]]]:
        self.expire(now)
        return [(now - at, model, list(row)) for at, model, row in self._windows]
