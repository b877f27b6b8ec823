"""What the switchboard asks of a link. No method blocks for long, or raises if the link is down."""

from ..byte_kernels import copy
from ..wire.format import MAX_FRAME, PREFIX_SIZE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..plain_bytes import Buffer

_USUAL_SIZES = range(PREFIX_SIZE + 8, 56)


class Link:
    frame: bytearray
    origin: "Any" = None  # where the last frame came from, if the link knows

    def receive(self) -> int:
        """The size of the next frame, which is then at the start of `frame`; or 0."""
        return 0

    def send(self, frame: "Buffer", size: int, address: "Any") -> bool:
        """False if the frame was dropped."""
        return False

    def tend(self, now: int) -> None:
        """Reconnect if need be."""

    def doubt(self) -> None:
        """The last frame was bad, or its origin was needed: take more care for a while."""


class Slices:
    """Gives a frame as a buffer of its exact size. A size allocates only on its first use."""

    def __init__(self) -> None:
        self._buffer = bytearray(MAX_FRAME)
        self._views = {size: memoryview(self._buffer)[:size] for size in _USUAL_SIZES}

    def of(self, frame: "Buffer", size: int) -> memoryview:
        if size not in self._views:
            self._views[size] = memoryview(self._buffer)[:size]
        copy(self._buffer, 0, frame, 0, size)
        return self._views[size]
