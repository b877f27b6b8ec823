"""How the loop waits for its next turn."""

from . import system
from .ticks import since

_TICK_MS = 10  # the chip looks at its sockets only this often
_SHORTEST_SLEEP_MS = 5  # going to sleep and waking take about a millisecond


class Rest:
    """`punctual` says that a sensor is read by the board's clock, and must not be kept waiting."""

    def __init__(self, readiness: system.Readiness, punctual: bool) -> None:
        self._readiness = readiness
        self._punctual = punctual
        self._light_sleep = system.from_machine("lightsleep")

    def wait(self, due: int, may_sleep: bool) -> None:
        """Until `due`, or until a frame comes. Asleep, the chip hears none."""
        wait_ms = since(due, system.now_ms())
        if wait_ms <= 0:
            return
        if may_sleep and self._light_sleep and wait_ms >= _SHORTEST_SLEEP_MS:
            self._light_sleep(wait_ms)
        elif not self._punctual:
            self._readiness.wait(wait_ms)
        elif wait_ms <= 2 * _TICK_MS or not self._readiness.wait(wait_ms - _TICK_MS):
            wait_ms = since(due, system.now_ms())
            system.sleep_ms(max(0, wait_ms))
