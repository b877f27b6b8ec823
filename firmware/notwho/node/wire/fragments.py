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
        length = end - FRAGMENT_TRAILER
        if length <= 0:
            return MALFORMED
        serial = get(plain, length, 2)
        offset = get(plain, length + 2, 2)
        total = get(plain, length + 4, 2)
        if total > MAX_PAYLOAD or offset + length > total:
            return MALFORMED
        if serial != self._serial:
            if self._serial >= 0 and (self._serial - serial) & 0xFFFF < _STRAGGLERS:
                return PARTIAL
            if total > len(self.body):  # grows to the longest payload that the link carries
                self.body = bytearray(total)
            self._serial = serial
            self.total = self._missing = total
        if total != self.total or length > self._missing:
            return MALFORMED
        copy(self.body, offset, plain, 0, length)
        self._missing -= length
        return PARTIAL if self._missing else DELIVERED
