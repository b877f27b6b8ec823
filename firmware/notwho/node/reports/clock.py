"""The time of a node that has no calendar. It only counts and quotes; the host does the sums."""

from ..kernels.buffers import copy, get, put
from ..platform.ticks import MASK, after, since
from .layout import (
    MOMENT_CLOCK,
    MOMENT_HEARD,
    MOMENT_SIZE,
    MOMENT_WALL,
    TAG_SIZE,
    TICK_MS,
    WALL_SIZE,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..kernels.plain.buffers import Buffer


class Clock:
    def __init__(self, tag: bytes, now: int) -> None:
        self._moment = bytearray(MOMENT_SIZE)
        copy(self._moment, 0, tag, 0, TAG_SIZE)
        self._ticks = 0
        self._ticked = now

    def advance(self, now: int) -> None:
        """Call at least once a day."""
        ticks = since(now, self._ticked) // TICK_MS
        self._ticked = after(self._ticked, ticks * TICK_MS)
        self._ticks = (self._ticks + ticks) & MASK

    def resume(self, stored: "Buffer", at: int) -> None:
        """Count on from a moment of an earlier boot, so that its age is never overstated."""
        self._ticks = max(self._ticks, get(stored, at + MOMENT_CLOCK, 4))

    def hear(self, body: "Buffer", start: int) -> None:
        put(self._moment, MOMENT_HEARD, 4, self._ticks)
        copy(self._moment, MOMENT_WALL, body, start, WALL_SIZE)

    def write(self, target: bytearray, at: int, size: int) -> None:
        """The first `size` bytes of the present moment."""
        put(self._moment, MOMENT_CLOCK, 4, self._ticks)
        copy(target, at, self._moment, 0, size)
