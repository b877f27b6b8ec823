"""Where a wearer's periods end: by the node's own count of windows, steered by the host.

The host names the periods as it likes and sets the phase once a boot. After that it can move a
period's end by a fortieth of its length. Positions are in samples.
"""

from ..wire.layout import windows_between
from .layout import NUMBER_MASK

_LEEWAY = 40


class Periods:
    def __init__(self, length: int, hop: int, number: int, phase: int) -> None:
        """It goes on from where it was before the boot, or with a negative number waits."""
        self.running = number >= 0
        self.heard = False
        self.number = number
        self.phase = phase  # where the next window starts
        self._length = length
        self._hop = hop
        self._moved = 0  # in this period
        self._renumber = 0  # what the next period's number gains, to agree with the host's

    def hear(self, number: int, phase: int) -> None:
        """The host says where a window that ended now would have started."""
        length = self._length
        number, phase = number & NUMBER_MASK, phase % length
        if not self.heard:
            self.running = self.heard = True
            self.number, self.phase = number, phase
            return
        lag = (phase - self.phase + length // 2) % length - length // 2
        self._renumber = windows_between(self.number, number) + (phase - self.phase - lag) // length
        if abs(lag) > self._hop:
            most = length // _LEEWAY
            moved = max(-most, min(most, self._moved + lag))
            self.phase += moved - self._moved
            self._moved = moved

    def advance(self) -> bool:
        """Pass one window. True if that was its period's last."""
        self.phase += self._hop
        if self.phase < self._length:
            return False
        self.phase -= self._length
        self.number = (self.number + 1 + self._renumber) & NUMBER_MASK
        self._moved = self._renumber = 0
        return True
