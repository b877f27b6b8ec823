"""Brings channels measured at any times onto one even grid, in stretches with no gap."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from .steps import GAP_STEPS, Seconds, own_times, usual_step

Samples = NDArray[np.float32]
Channels = dict[int, Samples]  # by position among the recording's channels

RATE_TOLERANCE = 0.01  # as far as the nodes' own clocks may drift
_JITTER = 0.25  # of a step


@dataclass
class Track:
    """Channels that were measured at the same moments."""

    seconds: Seconds  # rising
    values: Channels
    step: float
    spans: NDArray[np.intp]  # the first and one past the last row of each stretch

    def is_at(self, rate_hz: float) -> bool:
        return abs(self.step * rate_hz - 1) <= RATE_TOLERANCE


def make_track(seconds: Seconds, values: Channels, rate_hz: float, max_gap: float | None) -> Track:
    steps = np.diff(seconds)
    if steps.min(initial=0) < 0:
        order = np.argsort(seconds, kind="stable")
        seconds, values = seconds[order], {n: column[order] for n, column in values.items()}
        steps = np.diff(seconds)
    step = usual_step(seconds, max_gap)
    step = step if step > 0 else 1 / rate_hz
    if (own := own_times(seconds, steps, step)) is not seconds:
        seconds, steps = own, np.diff(own)
    # The slack keeps rounding from deciding whether a pause of just that length is a gap.
    gaps = np.flatnonzero(steps > 1.01 * (max_gap or GAP_STEPS * max(step, 1 / rate_hz))) + 1
    spans = np.array(list(pairwise([0, *gaps, len(seconds)])), dtype=np.intp)
    return Track(seconds, values, step, spans)


def shared_stretches(tracks: list[Track]) -> Seconds:
    """The start and end of each period that every track covers."""
    starts = np.concatenate([track.seconds[track.spans[:, 0]] for track in tracks])
    ends = np.concatenate([track.seconds[track.spans[:, 1] - 1] for track in tracks])
    moments = np.concatenate([starts, ends])
    order = np.argsort(moments, kind="stable")
    covering = np.cumsum(np.where(order < len(starts), 1, -1))
    opened = np.flatnonzero(covering == len(tracks))
    return np.column_stack([moments[order[opened]], moments[order[opened + 1]]])


def resample(
    tracks: list[Track], start: float, end: float, rate_hz: float
) -> tuple[Seconds, Samples]:
    """One stretch. Rows that are already even, and at the rate, are kept as they are."""
    rows = [_rows_around(track, start, end) for track in tracks]
    own = tracks[0].seconds[rows[0]]
    is_even = _is_even(own, rate_hz) and all(
        np.array_equal(track.seconds[part], own)
        for track, part in zip(tracks[1:], rows[1:], strict=True)
    )
    grid = own if is_even else start + np.arange(int((end - start) * rate_hz + 0.01) + 1) / rate_hz
    samples = np.empty((len(grid), sum(len(track.values) for track in tracks)), np.float32)
    for track, part in zip(tracks, rows, strict=True):
        factor = math.ceil(1 / (track.step * rate_hz) - 0.1)
        times = track.seconds[part]
        for n, values in track.values.items():
            raw = values[part]
            samples[:, n] = raw if is_even else _interpolate(grid, times, raw, rate_hz, factor)
    return grid, samples


def _rows_around(track: Track, start: float, end: float) -> slice:
    first = int(np.searchsorted(track.seconds, start, "right")) - 1
    return slice(first, int(np.searchsorted(track.seconds, end, "left")) + 1)


def _is_even(seconds: Seconds, rate_hz: float) -> bool:
    if len(seconds) < 2:
        return True
    steps = np.diff(seconds) * rate_hz
    is_steady = steps.min() >= 1 - _JITTER and steps.max() <= 1 + _JITTER
    return bool(is_steady and abs(steps.mean() - 1) <= RATE_TOLERANCE + _JITTER / len(steps))


def _interpolate(
    grid: Seconds, seconds: Seconds, values: Samples, rate_hz: float, factor: int
) -> NDArray[np.float64]:
    """A faster signal is first laid on a finer grid and low-passed, so that nothing aliases."""
    if factor <= 1 or len(grid) < 2:
        return np.asarray(np.interp(grid, seconds, values))
    from scipy.signal import resample_poly

    # Twice as fine as the signal, so that the corners of straight lines do not alias either.
    factor = 2 * min(factor, 2 * len(values) // len(grid) + 1)
    fine = grid[0] + np.arange((len(grid) - 1) * factor + 1) / (rate_hz * factor)
    return np.asarray(resample_poly(np.interp(fine, seconds, values), 1, factor, padtype="edge"))
