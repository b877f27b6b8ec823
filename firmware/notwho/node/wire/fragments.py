"""Putting a long payload together again. One is collected at a time; a lost part loses it."""

from ..kernels.buffers import copy, get
from .format import DELIVERED, FRAGMENT_TRAILER, MALFORMED, MAX_PAYLOAD, PARTIAL

_STRAGGLERS = 64  # a serial this little behind belongs to a payload already given up


class Assembly:
    def __init__(self) -> None:
        self.body = bytearray(0)
        self.total = 0
        self._missing = 0
        self._serial = -1

    def forget(self) -> None:
        self._serial = -1

    def add(self, plain: bytearray, end: int) -> int:
        """Take the fragment in `plain[:end]`. The replay window has removed duplicates."""
        end -= FRAGMENT_TRAILER
        if end <= 0:
            return MALFORMED
        offset, total = get(plain, end + 2, 2), get(plain, end + 4, 2)
        if total > MAX_PAYLOAD or offset + end > total:
            return MALFORMED
        if not self._follow(plain[end] << 8 | plain[end + 1], total):
            return PARTIAL
        if total != self.total or end > self._missing:
            return MALFORMED
        copy(self.body, offset, plain, 0, end)
        self._missing -= end
        return PARTIAL if self._missing else DELIVERED

    def _follow(self, serial: int, total: int) -> bool:
        """Collect that payload from now on, unless it was given up already."""
        if serial != self._serial:
            if self._serial >= 0 and (self._serial - serial) & 0xFFFF < _STRAGGLERS:
                return False
            if total > len(self.body):  # grows to the longest payload that the link carries
                self.body = bytearray(total)
            self._serial = serial
            self.total = self._missing = total
        return True
