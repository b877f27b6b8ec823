"""Gathers samples from all of a node's sensors, and starts them again after a fault."""

from array import array

from ..core.loading import load
from ..kernels.arithmetic import load_kernels
from ..platform.ticks import after, since
from ..source import FAULT, GAP, NOTHING, SAMPLE, Source
from .scale import scale_terms
from .table import DRIVERS, WITH_FIFO

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator

_RETRY_MS = 1000
# A polled sensor that is read this many periods late has missed samples.
_LATE_PERIODS = 3
_LONGEST_POLL_MS = 10
_LONGEST_BATCH_MS = 1000

_kernels = load_kernels("sampling")


def _driver(name: str) -> type:
    return load(DRIVERS[name]) if name in DRIVERS else __import__("sensor_" + name).Sensor


class LiveSource(Source):
    """A sensor with a FIFO or a clock (it has `poll`) sets the pace; otherwise the board does.

    `readings` holds the drivers' integers and `resolution` what one of each is worth.
    """

    def __init__(self, channels: list, rate_hz: float, board: dict, hop: int) -> None:
        self.sample = array("h", [0] * len(channels))
        self.readings = array("i", [0] * len(channels))
        self.resolution = [0.0] * len(channels)
        self.problem = ""
        self.punctual = any(channel.get("driver") != WITH_FIFO for channel in channels)
        # A FIFO is drained for each window, and evenly in between where the loop wakes anyway.
        # A beacon can stretch a hop by a sixteenth.
        hop_ms = round(1000 * hop / rate_hz)
        hop_ms //= (hop_ms - 1) // _LONGEST_BATCH_MS + 1
        self._batch_ms = 0 if self.punctual else hop_ms + hop_ms // 16
        self._channels = channels
        self._rate_hz = rate_hz
        self._board = board
        self._period_ms = int(1000 / rate_hz)
        self._period_us = round((1000 / rate_hz - self._period_ms) * 1000)
        self._late_us = 0
        self._due = -1
        self._terms = self.readings
        self._sensors = []  # each with its channels' places and a buffer for its readings
        self._fifo = self._pacer = None
        self._polls = self._guard()
        next(self._polls)

    def poll(self, now_ms: int) -> int:
        return self._polls.send(now_ms)

    def _guard(self) -> "Generator[int, int, None]":
        """A generator keeps its frame. A function with this `try` would allocate one each call."""
        state = NOTHING
        while True:
            now = yield state
            try:
                state = self._sample(now) if self._sensors else self._retry(now)
            except Exception as error:  # a user's driver may raise anything, and the node must live
                state = FAULT
                self.problem = "%s: %s" % (type(error).__name__, error)
                self._sensors = []
                self._fifo = self._pacer = None
                self._due = after(now, _RETRY_MS)

    def wait_ms(self, now_ms: int) -> int:
        if self._fifo:
            return self._fifo.wait_ms(now_ms)
        if self._pacer:
            return max(1, min(_LONGEST_POLL_MS, self._period_ms >> 2))
        return since(self._due, now_ms)

    def _retry(self, now: int) -> int:
        if self._due < 0 or since(now, self._due) >= 0:
            self._start()
            self._due = now
        return FAULT if self.problem else NOTHING

    def _start(self) -> None:
        places = {}
        for place, channel in enumerate(self._channels):
            if not channel.get("driver"):
                raise ValueError("no sensor for " + channel["name"])
            places.setdefault(channel["driver"], []).append(place)
        for name, own in places.items():
            self._open(name, own)
        if not self.punctual:
            self.readings = self._sensors[0][2]
            self.sample = array("h", bytes(2 * len(self.readings)))
        terms = []
        for place, channel in enumerate(self._channels):
            terms += scale_terms(self.resolution[place], channel["step"], channel["offset"])
        self._terms = array("i", terms)

    def _open(self, name: str, own: list) -> None:
        sensor = _driver(name)([self._channels[place] for place in own], self._rate_hz, self._board)
        for index, place in enumerate(own):
            self.resolution[place] = sensor.resolution[index]
        has_fifo = name == WITH_FIFO
        if has_fifo or hasattr(sensor, "poll"):
            if self._pacer:
                raise ValueError("only one sensor may set the pace")
            self._pacer = sensor
            self._fifo = sensor if has_fifo else None
        values = sensor.reserve(self._batch_ms) if has_fifo else array("i", [0] * len(own))
        self._sensors.append((sensor, own, values))

    def _sample(self, now: int) -> int:
        if self._fifo:
            self.rows = self._fifo.drain(now)
            state = SAMPLE if self.rows > 0 else GAP if self.rows else NOTHING
        else:
            state = self._pacer.poll(now) if self._pacer else self._tick(now)
        if state != SAMPLE:
            # A fault lasts until a good sample ends it.
            return FAULT if self.problem else state
        if self.punctual:
            for index in range(len(self._sensors)):
                self._read(self._sensors[index])
        _kernels.scale(self._terms, self.readings, self.sample, len(self._channels), self.rows)
        self.problem = ""
        return SAMPLE

    def _read(self, entry: tuple) -> None:
        places, values = entry[1], entry[2]
        if entry[0] is not self._fifo:
            entry[0].read(values)
        for index in range(len(places)):
            self.readings[places[index]] = values[index]

    def _tick(self, now: int) -> int:
        late = since(now, self._due)
        if late < 0:
            return NOTHING
        if late // _LATE_PERIODS > self._period_ms + 10:
            self._due = now
            return GAP
        self._late_us += self._period_us
        self._due = after(self._due, self._period_ms + self._late_us // 1000)
        self._late_us %= 1000
        return SAMPLE
