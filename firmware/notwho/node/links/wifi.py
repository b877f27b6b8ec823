"""Joining the Wi-Fi network, and joining again with growing pauses. It never waits."""

from ..platform.ticks import after, since

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ATTEMPT_MS = 15_000
_FIRST_PAUSE_MS = 1000
_LAST_PAUSE_MS = 60_000


class Wifi:
    def __init__(self, station: "Any", ssid: str, password: str) -> None:
        self.up = False
        self._station = station
        self._credentials = (ssid, password)
        self._trying = False
        self._due: int | None = None
        self._pause = _FIRST_PAUSE_MS
        station.active(True)
        # The driver would retry without pause; and a dozing radio misses beacons and ESP-NOW.
        station.config(reconnects=0)
        station.config(pm=station.PM_NONE)

    def tend(self, now: int) -> None:
        self.up = self._station.isconnected()
        if self.up:
            self._trying, self._due, self._pause = False, None, _FIRST_PAUSE_MS
            return
        if self._due is not None and since(now, self._due) < 0:
            return
        self._trying = not self._trying
        if self._trying:
            self._due = after(now, _ATTEMPT_MS)
        else:
            self._due = after(now, self._pause)
            self._pause = min(2 * self._pause, _LAST_PAUSE_MS)
        try:
            if self._trying:
                self._station.connect(*self._credentials)
            else:
                self._station.disconnect()
        except (OSError, RuntimeError):  # the driver is busy: this attempt simply runs out
            pass


def open_wifi(settings: "dict[str, str]") -> "Wifi | None":
    """None on a computer, whose network is already up."""
    try:
        import network
    except ImportError:
        return None
    return Wifi(network.WLAN(network.STA_IF), settings["ssid"], settings["password"])
