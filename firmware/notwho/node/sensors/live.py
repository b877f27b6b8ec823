"""Gathers one sample from all of a node's sensors, and starts them again after a fault."""

import sys
from array import array

from ..platform.ticks import after, since
from ..source import FAULT, GAP, NOTHING, SAMPLE, Source
from .scale import Scale

_BUILT_IN = ("mpu6050", "adc", "digital")
_RETRY_MS = 1000
# A polled sensor that is read this many periods late has missed samples.
_LATE_PERIODS = 3


def _driver(name: str) -> type:
    module = __name__[: __name__.rfind(".") + 1] + name if name in _BUILT_IN else "sensor_" + name
    __import__(module)
    return sys.modules[module].Sensor


class LiveSource(Source):
    """A sensor with its own clock (it has `poll`) sets the pace; otherwise the board's clock does.

    `readings` holds the drivers' integers and `resolution` what one of each is worth.
    """

    def __init__(self, channels: list, rate_hz: float, board: dict) -> None:
        self.sample = array("h", [0] * len(channels))
        self.readings = array("i", [0] * len(channels))
        self.resolution = [0.0] * len(channels)
        self.problem = ""
        self._channels = channels
        self._rate_hz = rate_hz
        self._board = board
        self._period_ms = int(1000 / rate_hz)
        self._period_us = round((1000 / rate_hz - self._period_ms) * 1000)
        self._late_us = 0
        self._due = -1
        self._sensors = []
        self._scales = []
        self._pacer = None

    def poll(self, now_ms: int) -> int:
        try:
            if self._sensors:
                return self._sample(now_ms)
            if not self._channels:
                return NOTHING
            if self._due < 0 or since(now_ms, self._due) >= 0:
                self._start(now_ms)
            return FAULT if self.problem else NOTHING
        except Exception as error:  # a user's driver may raise anything, and the node must live
            self.problem = "%s: %s" % (type(error).__name__, error)
            self._sensors = []
            self._due = after(now_ms, _RETRY_MS)
            return FAULT

    def _start(self, now: int) -> None:
        places = {}
        for place, channel in enumerate(self._channels):
            if not channel.get("driver"):
                raise ValueError("no sensor for " + channel["name"])
            places.setdefault(channel["driver"], []).append(place)
        sensors = []
        self._pacer = None
        for name, own in places.items():
            channels = [self._channels[place] for place in own]
            sensor = _driver(name)(channels, self._rate_hz, self._board)
            for index, place in enumerate(own):
                self.resolution[place] = sensor.resolution[index]
            if hasattr(sensor, "poll"):
                if self._pacer:
                    raise ValueError("only one sensor may set the pace")
                self._pacer = sensor
            sensors.append((sensor, own, array("i", [0] * len(own))))
        self._scales = [
            Scale(self.resolution[place], channel["step"], channel["offset"])
            for place, channel in enumerate(self._channels)
        ]
        self._sensors = sensors
        self._due = now

    def _sample(self, now: int) -> int:
        state = self._pacer.poll(now) if self._pacer else self._tick(now)
        if state != SAMPLE:
            # A fault lasts until a good sample ends it.
            return FAULT if self.problem else state
        for sensor, places, values in self._sensors:
            sensor.read(values)
            for index in range(len(places)):
                place = places[index]
                self.readings[place] = values[index]
                self.sample[place] = self._scales[place].count(values[index])
        self.problem = ""
        return SAMPLE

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
