"""Alarms against labelled events, event by event.

An alarm's time is the end of its window. It catches an event of its class if it comes between the
event's start and `within_s` after its end. Every other alarm is false, a second for one event too.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from notwho.model import twin
from notwho.model.alarms import Alarms
from notwho.model.layers import ONE, apply_layers
from notwho.model.parts import Integers
from notwho.model.schema import Model
from notwho.node.precoder.trigger import NO_ALARM

from ..encoding import own_outputs
from ..methods.mnpt.network import SPAN
from ..windows import Windows

LOG_ODDS = round(ONE / SPAN)  # the lead of one score over another that makes it e times as likely


@dataclass(frozen=True)
class Tally:
    delays: NDArray[np.float64]  # for each event, seconds from its end to its alarm; NaN if missed
    false: Integers  # the windows that raised a false alarm
    false_classes: Integers

    @property
    def caught(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.delays)))


class Timeline:
    """Windows in time, and the events that lie among them."""

    def __init__(self, windows: Windows, classes: Sequence[str], rate_hz: float, hop: int) -> None:
        self._rate_hz, self._ends = rate_hz, windows.first + windows.length
        self._recording = windows.recording
        # Where windows are left out, the trigger starts afresh, as it does after a gap.
        apart = (np.diff(windows.first) != hop) | (np.diff(windows.stretch) != 0)
        self._gaps_before = np.append(0, np.cumsum(apart))
        new = np.where(apart, np.minimum(np.diff(windows.first), windows.length), hop)
        self.hours = np.append(windows.length, new) / rate_hz / 3600  # that each window adds

        self.events, nearest = [], []
        for event in windows.events:
            at = min(int(np.searchsorted(self._ends, event.first, "right")), len(windows) - 1)
            if at and self._ends[at - 1] + hop > event.first and windows.first[at] >= event.end:
                at -= 1  # it lies in the last samples of a recording, which no window holds
            if windows.first[at] < event.end and event.first < self._ends[at] + hop:
                self.events.append(event)
                nearest.append(at)
        self.event_windows = np.array(nearest, np.int64)
        numbers = {name: at for at, name in enumerate(classes)}
        self.event_classes = np.array([numbers.get(e.label, -2) for e in self.events], np.int64)

    def tally(self, alarms: Alarms, decisions: Integers) -> Tally:
        places = np.arange(len(decisions)) + self._gaps_before * (alarms.pause + 1)
        spaced = np.full(places[-1] + 1, NO_ALARM)
        spaced[places] = decisions
        raised = alarms.raised(spaced)[places]
        at = np.flatnonzero(raised != NO_ALARM)
        times, spare = self._ends[at], np.ones(len(at), bool)
        delays = np.full(len(self.events), np.nan)
        starts = np.searchsorted(times, [event.first for event in self.events])
        for index, (event, alarm) in enumerate(zip(self.events, starts, strict=True)):
            recording = self._recording[self.event_windows[index]]
            while alarm < len(at) and times[alarm] <= event.end + alarms.within_s * self._rate_hz:
                fits = raised[at[alarm]] == self.event_classes[index]
                if fits and spare[alarm] and self._recording[at[alarm]] == recording:
                    spare[alarm], delays[index] = False, (times[alarm] - event.end) / self._rate_hz
                    break
                alarm += 1
        return Tally(delays, at[spare], raised[at[spare]])


def class_scores(model: Model, windows: Windows) -> Integers:
    """The reporter's own, from which it decides. With alarms no window depends on another."""
    (reporter,) = model.reporters
    outputs = twin.run(model, own_outputs(model, windows))[reporter.name].outputs
    return apply_layers(reporter.decider, outputs)


def leads(scores: Integers, classes: Sequence[int]) -> Integers:
    """By how much the best alarm class is ahead of every other class."""
    others = np.delete(scores, list(classes), axis=1)
    return np.asarray(scores[:, list(classes)].max(axis=1) - others.max(axis=1))


def decide(scores: Integers, classes: Sequence[int], threshold: int) -> Integers:
    """The decisions if each alarm class had to lead by `threshold`."""
    return np.asarray(
        (scores - threshold * np.isin(range(scores.shape[1]), classes)).argmax(axis=1)
    )
