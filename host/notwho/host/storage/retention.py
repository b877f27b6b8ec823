"""The time by which rows expire."""

DAY = 86400.0
_DRIFT = 60.0  # a correction this small is no jump


class CautiousClock:
    """The wall clock, except that a leap forward is believed only after a day.

    Otherwise one wrong answer from a time server would delete the whole history.
    """

    def __init__(self, known: float, now: float) -> None:
        """`known` is a wall time that has surely passed; `now` is the monotonic clock."""
        self._offset = known - now
        self._agreed = now

    def read(self, wall: float, now: float) -> float:
        if wall - now <= self._offset + _DRIFT or now - self._agreed > DAY:
            self._offset = wall - now
            self._agreed = now
        return now + self._offset
