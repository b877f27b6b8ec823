"""Dividing held-out windows between the attacker's training and its test. They share no sample."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...windows import Windows

Index = NDArray[np.intp]
Mask = NDArray[np.bool_]

PARTS = "separate parts of the same recordings"
RECORDINGS = "different recordings"
ALTERNATE = "alternate recordings"


class Split(NamedTuple):
    protocol: str
    learn: Mask
    test: Mask


def spans(*labels: NDArray[Any]) -> Index:
    """Numbers the spans of neighbouring windows over which no label changes."""
    changed = np.zeros(len(labels[0]), dtype=bool)
    for label in labels:
        changed[1:] |= label[1:] != label[:-1]
    return np.cumsum(changed)


def splits(windows: Windows, secret: NDArray[np.str_]) -> list[Split]:
    if not len(windows):
        return []
    by_recording = dealt(secret, _classes(windows), spans(windows.recording))
    found = [Split(RECORDINGS, by_recording, ~by_recording)]
    if len(np.unique(windows.recording)) == len(windows):
        even = np.arange(len(windows)) % 2 == 0
        return [Split(ALTERNATE, even, ~even), *found]
    return [parts(windows, secret), *found]


def parts(windows: Windows, secret: NDArray[Any]) -> Split:
    """Halve every span of constant labels, and deal out whole those too short to halve."""
    span = spans(windows.recording, windows.public, secret)
    opens = np.flatnonzero(np.diff(span, prepend=-1))
    begin = windows.start[opens][span]
    end = np.maximum.reduceat(windows.start, opens)[span] + windows.length
    middle = (begin + end) / 2
    short = end - begin < 2 * windows.length
    whole = dealt(secret, _classes(windows), span)
    learn = np.where(short, whole, windows.start + windows.length <= middle)
    test = np.where(short, ~whole, windows.start >= middle)
    taught = np.sort(windows.first[learn])
    overlaps = np.searchsorted(taught, windows.first + windows.length) > np.searchsorted(
        taught, windows.first - windows.length, side="right"
    )
    return Split(PARTS, learn, test & ~overlaps)


def _classes(windows: Windows) -> Index:
    return np.unique(windows.public, return_inverse=True)[1]


def dealt(secret: NDArray[Any], kind: Index, unit: Index) -> Mask:
    """Deal units to the two sides in turn, within each pair of private value and public class.

    A class opens on the same side for everybody. Otherwise, with one recording for each person
    and class, the attacker is tested on exactly those whom it never saw doing it, and scores
    below chance whatever the codes hold.
    """
    given: Counter[tuple[str, int]] = Counter()
    learns = []
    for first in np.flatnonzero(np.diff(unit, prepend=-1)):
        cell = (str(secret[first]), int(kind[first]))
        learns.append((given[cell] + cell[1]) % 2 == 0)
        given[cell] += 1
    return np.array(learns)[unit]


def run_ends(windows: Windows, secret: NDArray[np.str_], side: Mask, length: int) -> Index:
    """The last window of every unbroken run of `length` windows on one side."""
    span = spans(windows.stretch, windows.recording, secret, side)
    ends = np.arange(length - 1, len(span))
    return np.asarray(ends[side[ends] & (span[ends] == span[ends - (length - 1)])])
