"""When windows are cut: by the node's own clock, steered by its parent's beacons.

A head is trusted, so its members jump to its phase. The host is not. It may name the windows as
it likes and set the phase once a boot, but every later window comes within 2.5% of one hop after
the last. So no beacon makes a node send more windows than were audited, or one window twice.
"""

from .ticks import after, since
from .wire.layout import WINDOW_MASK

_HOST_LEEWAY = 40  # a fortieth of the period: 1% of drift on each side, and some to catch up with
_HEAD_LEEWAY = 16  # a member must also follow its head while that one catches up
_TOLERANCE_MS = 400  # a smaller error is drift or delay, and no reason to number anew
_RATE_SPAN_MS = 8000  # the rate is estimated over this long, so that jitter averages out
_MAX_UNITS = 1 << 26  # of a period, so that sums stay small integers


class Schedule:
    """`window` is the parent's number for the next cut. `count` is the node's own, which no
    beacon changes: a head gives that one to its members.

    Periods and errors are in units of 2**-shift ms.
    """

    def __init__(self, period_ms: float, trusted: bool) -> None:
        shift = 12
        while shift and period_ms * (1 << shift) > _MAX_UNITS:
            shift -= 1
        self.running = False
        self.due = 0
        self.window = 0
        self.count = 0
        self._shift = shift
        self._period = period = max(1, round(period_ms * (1 << shift)))
        leeway = period // (_HEAD_LEEWAY if trusted else _HOST_LEEWAY)
        self._shortest, self._longest = period - leeway, period + leeway
        self._tolerance = max(period - period // 4, _TOLERANCE_MS << shift)
        self._trusted = trusted
        self._heard = False
        self._fraction = 0  # of `due`
        self._error = 0  # how late the cuts are, and yet to be made good
        self._drift = 0  # error that has built up over the last `_cuts` windows
        self._cuts = 0

    def start(self, now: int) -> None:
        """Run without waiting for a beacon."""
        self.running = True
        self.due = after(now, self._period >> self._shift)

    def cut(self, now: int) -> int:
        """Call once `due` has come. Gives the window's number; any that were missed are skipped."""
        while True:
            window = self.window
            step = min(max(self._period - self._error, self._shortest), self._longest)
            self._error -= self._period - step
            self._move(step)
            self.window = (window + 1) & WINDOW_MASK
            self.count = (self.count + 1) & WINDOW_MASK
            if self._cuts < WINDOW_MASK:
                self._cuts += 1
            if since(now, self.due) < 0:
                return window

    def elapsed(self, now: int) -> int:
        """Milliseconds since the last cut was due, reckoned back from the next."""
        return max(0, (self._period >> self._shift) - since(self.due, now))

    def hear(self, now: int, window: int, elapsed: int) -> None:
        """The parent says that `window` was due `elapsed` ms ago."""
        period = self._period
        if not self._heard:
            self._heard = self.running = True
            ahead = (elapsed << self._shift) // period + 1
            self.window = (window + ahead) & WINDOW_MASK
            self.due = now
            self._cuts = 0
            self._move(ahead * period - (elapsed << self._shift))
            return
        lead = ((since(self.due, now) + elapsed) << self._shift) + self._fraction
        ahead = (lead + period // 2) // period
        error = lead - ahead * period
        misnumbered = (window + ahead - self.window) & WINDOW_MASK
        if misnumbered > WINDOW_MASK // 2:
            misnumbered -= WINDOW_MASK + 1
        if (
            abs(misnumbered) <= self._tolerance // period + 1
            and abs(error + misnumbered * period) <= self._tolerance
        ):
            error += misnumbered * period
            self._follow_rate(error - self._error)
        else:
            self.window = (window + ahead) & WINDOW_MASK
            self._drift = self._cuts = 0
        if self._trusted:
            self._move(-error)
        else:
            self._error = error

    def _follow_rate(self, new_error: int) -> None:
        self._drift += new_error
        if self._cuts > (_RATE_SPAN_MS << self._shift) // self._period:
            period = self._period - self._drift // (2 * self._cuts)
            self._period = min(max(period, self._shortest), self._longest)
            self._drift = self._cuts = 0

    def _move(self, units: int) -> None:
        units += self._fraction
        self.due = after(self.due, units >> self._shift)
        self._fraction = units & ((1 << self._shift) - 1)
