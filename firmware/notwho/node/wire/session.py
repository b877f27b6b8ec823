"""One pair of keys, the count of frames sent under one, and the frames seen under the other."""

from .format import HEADER_SIZE
from .keys import cipher

REPLAY_WINDOW = 64  # how far a frame may be overtaken; a power of two


class Session:
    def __init__(self, salt: bytes, send_key: bytes, receive_key: bytes, floor: int = -1) -> None:
        """Counters up to `floor` count as seen."""
        self.salt = salt
        self.sealer = cipher(send_key, HEADER_SIZE)
        self.opener = cipher(receive_key, HEADER_SIZE)
        self.sent = 0
        self.highest = floor
        self.challenge = b""
        self._seen = bytearray(b"\xff" * (REPLAY_WINDOW // 8))  # a bit for each recent counter

    def admit(self, counter: int) -> bool:
        """Note the counter of an authentic frame. False if it was seen before or is too old."""
        if counter > self.highest:
            skipped = max(self.highest + 1, counter - REPLAY_WINDOW)
            while skipped < counter:
                self._seen[(skipped & (REPLAY_WINDOW - 1)) >> 3] &= ~(1 << (skipped & 7))
                skipped += 1
            self.highest = counter
        elif (
            counter <= self.highest - REPLAY_WINDOW
            or self._seen[(counter & (REPLAY_WINDOW - 1)) >> 3] >> (counter & 7) & 1
        ):
            return False
        self._seen[(counter & (REPLAY_WINDOW - 1)) >> 3] |= 1 << (counter & 7)
        return True
