"""Who is left out together, so that alarms are judged on people whom a model has not seen."""

from typing import Literal, NamedTuple

import numpy as np

from notwho.model.parts import Integers

from ..recordings.cells import means_person
from ..windows import BLANK, Windows
from .scoring import Timeline

FOLDS = 4


class Groups(NamedTuple):
    unit: Literal["people", "recordings", "parts"]
    of_window: Integers  # numbered from 0

    @property
    def number(self) -> int:
        return int(self.of_window.max()) + 1


def choose_groups(windows: Windows, timeline: Timeline) -> Groups:
    """People; failing that recordings, or parts of the time. Each class's events lie in two."""
    named = [labels for name, labels in windows.private.items() if means_person(name)]
    if windows.people:
        named.append(np.array(windows.people)[windows.recording])
    choices = [Groups("people", _numbered(people, windows)) for people in named]
    choices.append(Groups("recordings", np.unique(windows.recording, return_inverse=True)[1]))
    for groups in choices:
        holders = groups.of_window[timeline.event_windows]
        kinds = timeline.event_classes
        if all(len(set(holders[kinds == kind])) > 1 for kind in set(kinds)) and groups.number > 1:
            return groups
    # Cut halfway between events, so that none is on both sides.
    at = np.unique(timeline.event_windows)
    return Groups("parts", np.searchsorted((at[1:] + at[:-1]) // 2, np.arange(len(windows))))


def _numbered(people: np.typing.NDArray[np.str_], windows: Windows) -> Integers:
    """A recording that names nobody counts as a person of its own."""
    numbers = np.unique(people, return_inverse=True)[1]
    numbers = np.where(people == BLANK, len(people) + windows.recording, numbers)
    return np.unique(numbers, return_inverse=True)[1]


def choose_folds(groups: Groups, timeline: Timeline) -> Integers:
    """A fold for each window. Whole groups are dealt out, to even each class's events and hours."""
    kinds, kind = np.unique(timeline.event_classes, return_inverse=True)
    shares = np.zeros((groups.number, len(kinds) + 1))
    np.add.at(shares, (groups.of_window[timeline.event_windows], kind), 1)
    shares[:, -1] = np.bincount(groups.of_window, timeline.hours)
    shares /= shares.sum(axis=0)
    held, fold = np.zeros((FOLDS, shares.shape[1])), np.zeros(groups.number, np.int64)
    for group in np.argsort(-shares.max(axis=1), kind="stable"):
        fold[group] = np.argmin(held @ shares[group])
        held[fold[group]] += shares[group]
    return fold[groups.of_window]
