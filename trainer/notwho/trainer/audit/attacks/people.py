"""Whose windows are whose, and how each person's are divided between learning and testing."""

from typing import NamedTuple

import numpy as np

from ...recordings.cells import means_person
from ...windows import BLANK, Windows
from .protocols import PARTS, RECORDINGS, Index, Split, dealt, parts, spans

PEOPLE = "people"
HALVES = "earlier and later halves of the same recordings"


class People(NamedTuple):
    of: Index  # each window
    unit: str  # what stands for a person where the project names none

    @property
    def known(self) -> bool:
        return self.unit == PEOPLE


def people_of(windows: Windows, name: str) -> People:
    """Without names, no two recordings are taken to be of one person."""
    recording = spans(windows.recording)
    labels = [label for key, label in windows.private.items() if means_person(key)]
    if windows.people:
        labels.append(np.array(windows.people)[windows.recording])
    for label in labels:
        if (named := label != BLANK).any():
            index = np.unique(label, return_inverse=True)[1]
            either = np.where(named, index, -1 - recording)
            return People(np.unique(either, return_inverse=True)[1], PEOPLE)
    stretch = spans(windows.recording, windows.private[name])
    return People(stretch, "recordings" if np.array_equal(stretch, recording) else "stretches")


def occasions(windows: Windows, owner: Index, period: Index | None) -> list[Split]:
    """Divisions that leave each owner on both sides, and no period on both."""
    recording = spans(windows.recording)
    # A recording of several classes is dealt out whichever it opens with.
    mixed = np.bincount(recording, np.diff(spans(windows.public), prepend=0) * _within(recording))
    kind = np.where(mixed[recording] > 0, -1, np.unique(windows.public, return_inverse=True)[1])
    first = dealt(owner, kind, recording)
    found = [Split(RECORDINGS, first, ~first)]
    if period is None:
        found.append(parts(windows, owner))
    if period is not None or len(np.unique(owner)) == len(np.unique(spans(recording, owner))):
        found.append(
            _halves(windows, recording, np.arange(len(owner)) if period is None else period)
        )
    return found


def shows_habits(split: Split) -> bool:
    """The two halves of one bout are equally long, so they would match whatever was sent."""
    return split.protocol != PARTS


def _within(span: Index) -> Index:
    """1 but for the first of each span."""
    return np.asarray(np.diff(span, prepend=-1) == 0, np.intp)


def _halves(windows: Windows, recording: Index, period: Index) -> Split:
    opens = np.flatnonzero(np.diff(recording, prepend=-1))
    middle = (period[opens] + np.maximum.reduceat(period, opens)) / 2
    early = period <= middle[recording]
    last = np.maximum.reduceat(np.where(early, windows.first, 0), opens)
    overlaps = (windows.first < last[recording] + windows.length) & (np.bincount(period) == 1)[
        period
    ]
    return Split(HALVES, early, ~early & ~overlaps)
