"""The node's recent alarms: repeated until acknowledged, then kept for the host's feedback.

An alarm's ID is three bytes drawn at boot and a three-byte count, so that the host can count it
once however often it arrives, and whatever became of the node's flash. Everything lives in one
buffer, which the role has written to flash while the host is away.
"""

from ..fields.message import put_reading
from ..kernels.buffers import copy, get, put, same

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..kernels.plain.buffers import Buffer

ID_BYTES = 6
CAPACITY = 256

# The buffer starts with the slot of the oldest waiting alarm, the number that wait, and a count of
# windows. Ages are reckoned by that count, because the host may number the windows anew.
_FIRST = 0
_WAITING = 2
_CLOCK = 4
_RECORDS = 7
# A record, after its ID.
MASK = 6
KIND = 7
_UNJUDGED = 8
_RAISED_AT = 9
READING = 12


def storage_bytes(channels: int) -> int:
    return _RECORDS + CAPACITY * (READING + 2 * channels)


class Alarms:
    """Methods that find an alarm give the place of its record in the buffer."""

    def __init__(self, buffer: bytearray, channels: int, boot: bytes) -> None:
        self._buffer = buffer
        self._size = READING + 2 * channels
        self._boot = boot
        self._count = 0

    def waiting(self) -> int:
        return get(self._buffer, _WAITING, 2)

    def oldest(self) -> int:
        return _RECORDS + get(self._buffer, _FIRST, 2) * self._size

    def count_window(self) -> None:
        put(self._buffer, _CLOCK, 3, (get(self._buffer, _CLOCK, 3) + 1) & 0xFFFFFF)

    def age(self, at: int) -> int:
        return (get(self._buffer, _CLOCK, 3) - get(self._buffer, at + _RAISED_AT, 3)) & 0xFFFFFF

    def add(self, mask: int, kind: int, reading: "Sequence[int]") -> bool:
        """False if there is no room. The start of an event is worth more than its tail."""
        if self.waiting() == CAPACITY:
            return False
        at = self._begin_record()
        self._buffer[at + MASK] = mask
        self._buffer[at + KIND] = kind
        put_reading(self._buffer, at + READING, reading)
        put(self._buffer, _WAITING, 2, self.waiting() + 1)
        return True

    def _begin_record(self) -> int:
        buffer = self._buffer
        at = _RECORDS + (get(buffer, _FIRST, 2) + self.waiting()) % CAPACITY * self._size
        put(buffer, at, 3, self._count)
        copy(buffer, at + 3, self._boot, 0, 3)
        buffer[at + _UNJUDGED] = 1
        copy(buffer, at + _RAISED_AT, buffer, _CLOCK, 3)
        self._count = (self._count + 1) & 0xFFFFFF
        return at

    def acknowledge(self, body: "Buffer", start: int) -> bool:
        if not self.waiting() or not same(self._buffer, self.oldest(), body, start, ID_BYTES):
            return False
        put(self._buffer, _FIRST, 2, (get(self._buffer, _FIRST, 2) + 1) % CAPACITY)
        put(self._buffer, _WAITING, 2, self.waiting() - 1)
        return True

    def judge(self, body: "Buffer", start: int) -> int:
        """The alarm with this ID, or 0. Each is found once, as feedback is repeated too."""
        at = _RECORDS
        while at < _RECORDS + CAPACITY * self._size:
            if self._buffer[at + _UNJUDGED] and same(self._buffer, at, body, start, ID_BYTES):
                self._buffer[at + _UNJUDGED] = 0
                return at
            at += self._size
        return 0
