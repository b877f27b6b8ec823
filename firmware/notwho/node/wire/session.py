"""One pair of keys, the count of frames sent under one, and the frames seen under the other."""

from array import array

from .format import HEADER_SIZE
from .keys import cipher

REPLAY_WINDOW = 64  # how far a frame may be overtaken; a power of two


class Session:
    def __init__(self, salt: bytes, send_key: bytes, receive_key: bytes, floor: int = -1) -> None:
        """Counters up to `floor` count as seen."""
        self.salt = salt
        self.seal = cipher(send_key, HEADER_SIZE).seal
        self.open = cipher(receive_key, HEADER_SIZE).open
        self.sent = 0
        self.highest = floor
        self.challenge = b""
        self._seen = array("i", [floor] * REPLAY_WINDOW)

    def admit(self, counter: int) -> bool:
        """Note the counter of an authentic frame. False if it was seen before or is too old."""
        slot = counter & (REPLAY_WINDOW - 1)
        if counter <= self._seen[slot] or counter <= self.highest - REPLAY_WINDOW:
            return False
        self._seen[slot] = counter
        if counter > self.highest:
            self.highest = counter
        return True
