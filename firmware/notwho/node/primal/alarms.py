"""The node's recent alarms: repeated until acknowledged, then kept for the host's feedback.

An alarm's ID is three bytes drawn at boot and a three-byte count, so that the host can count it
once however often it arrives, and whatever became of the node's flash.
"""

from array import array

from .message import put_reading

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

ID_BYTES = 6
CAPACITY = 256
_BOOT_BYTES = 3


class Alarms:
    def __init__(self, channels: int, boot: bytes) -> None:
        self._boot = boot
        self._count = 0
        # A record is an ID, a mask, an event type and a reading.
        self._size = ID_BYTES + 2 + 2 * channels
        self._records = bytearray(CAPACITY * self._size)
        self._windows = array("i", bytearray(4 * CAPACITY))
        self._unjudged = bytearray(CAPACITY)
        self._first = 0  # the oldest that is not acknowledged
        self.waiting = 0
        self.value = bytearray(2 * channels)
        self.mask = self.kind = self.window = 0

    def add(self, window: int, mask: int, kind: int, reading: "Sequence[int]") -> bool:
        """False if there is no room. The start of an event is worth more than its tail."""
        if self.waiting == CAPACITY:
            return False
        slot = (self._first + self.waiting) % CAPACITY
        records, at = self._records, slot * self._size
        for index in range(_BOOT_BYTES):
            records[at + index] = self._boot[index]
            records[at + _BOOT_BYTES + index] = (self._count >> 8 * index) & 0xFF
        records[at + ID_BYTES] = mask
        records[at + ID_BYTES + 1] = kind
        put_reading(records, at + ID_BYTES + 2, reading)
        self._windows[slot] = window
        self._unjudged[slot] = 1
        self._count = (self._count + 1) & 0xFFFFFF
        self.waiting += 1
        return True

    def recall_oldest(self) -> None:
        """Put the oldest waiting alarm in `mask`, `kind`, `window` and `value`."""
        self._recall(self._first)

    def write_oldest_id(self, out: bytearray, at: int) -> int:
        for index in range(ID_BYTES):
            out[at + index] = self._records[self._first * self._size + index]
        return at + ID_BYTES

    def acknowledge(self, buffer: "Sequence[int]", start: int) -> bool:
        if not self.waiting or not self._has_id(self._first, buffer, start):
            return False
        self._first = (self._first + 1) % CAPACITY
        self.waiting -= 1
        return True

    def recall_for_feedback(self, buffer: "Sequence[int]", start: int) -> bool:
        """Recall the alarm with this ID. True only the first time, as feedback is repeated too."""
        for slot in range(CAPACITY):
            if self._unjudged[slot] and self._has_id(slot, buffer, start):
                self._unjudged[slot] = 0
                self._recall(slot)
                return True
        return False

    def _recall(self, slot: int) -> None:
        at = slot * self._size + ID_BYTES
        self.mask = self._records[at]
        self.kind = self._records[at + 1]
        self.window = self._windows[slot]
        for index in range(len(self.value)):
            self.value[index] = self._records[at + 2 + index]

    def _has_id(self, slot: int, buffer: "Sequence[int]", start: int) -> bool:
        for index in range(ID_BYTES):
            if self._records[slot * self._size + index] != buffer[start + index]:
                return False
        return True
