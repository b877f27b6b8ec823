"""What a wearer's node has counted and answered. It is one file, so that the two always agree.

The file is a version, the last round answered, and whose the rest is; then the period that is
being counted, and the one before it: as counts until it is answered, and from then on as its
share. The round outlives any change of model, and a roll-back too.
"""

import struct
from array import array

from .layout import ROSTER_SIZE, words_format

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..platform.storage import Storage

NONE = -1

_FILE = "crowd"
_VERSION = 1
_HEAD = ">BI9siii"  # version, round, link id and model, the period, its phase, the one held
_HEAD_SIZE = 26
_NEVER_AGAIN = 0xFFFFFFFF


class Ledger:
    def __init__(self, storage: "Storage | None", owner: bytes, classes: int) -> None:
        self.round = 0
        self.period = NONE
        self.phase = 0
        self.counts = array("I", bytes(4 * classes))
        self.held = NONE  # the period before, if the node heard enough of it
        self.held_counts: list[int] = []
        self.share = b""  # the whole payload
        self._storage = storage
        self._owner = owner
        stored = storage.read(_FILE) if storage else b""
        if stored:
            self.read_back(stored)

    def begin(self, period: int, keep: bool) -> None:
        """Start a period from nothing. With `keep`, the last one's counts wait for a roster."""
        answered = self.share and self.held == self.period
        self.held = self.period if keep and not answered else NONE
        self.held_counts = list(self.counts) if self.held != NONE else []
        self.share = b""
        self.period = period
        for at in range(len(self.counts)):
            self.counts[at] = 0

    def answer(self, number: int, share: bytes) -> bool:
        """False, and nothing may be sent, unless the flash now says that it was answered."""
        self.round, self.share, self.held_counts = number, share, []
        if self.save():
            return True
        self.held, self.share = NONE, b""
        return False

    def save(self) -> bool:
        words = words_format(len(self.counts))
        head = _VERSION, self.round, self._owner, self.period, self.phase, self.held
        content = struct.pack(_HEAD, *head)
        content += struct.pack(words, *self.counts)
        content += struct.pack(words, *self.held_counts) if self.held_counts else self.share
        return self._storage is None or self._storage.write(_FILE, content)

    def read_back(self, stored: bytes) -> None:
        """Only at boot. A public name lets the linker see that, and free it."""
        if len(stored) < _HEAD_SIZE:  # no round is known to be unused, so none may be answered
            self.round = _NEVER_AGAIN
            return
        version, self.round, owner, period, phase, held = struct.unpack_from(_HEAD, stored)
        words, size = words_format(len(self.counts)), 4 * len(self.counts)
        if version != _VERSION or owner != self._owner or len(stored) < _HEAD_SIZE + size:
            return
        self.period, self.phase = period, phase
        self.counts = array("I", struct.unpack_from(words, stored, _HEAD_SIZE))
        rest = stored[_HEAD_SIZE + size :]
        if len(rest) == size:
            self.held, self.held_counts = held, list(struct.unpack(words, rest))
        elif len(rest) == ROSTER_SIZE + 1 + size + 4:
            self.held, self.share = held, rest
