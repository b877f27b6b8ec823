"""The labelled events of alarm classes, and the windows that show one.

An event may be far shorter than a window, so that no window has it as its majority class.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from notwho.common.errors import NotwhoError

from .project.schema import Project, hint
from .windows import Event

# A window shows an event whose middle lies between these shares of it. What follows an event,
# such as lying still, tells as much as the event does.
_EARLIEST, _LATEST = 1 / 8, 3 / 4
_FEWEST_WINDOWS = 3  # or no run of windows could be asked for

Numbers = Callable[[Sequence[str]], list[int]]  # of classes by name; 0 for one that was not met


def label_events(
    project: Project,
    numbers: Numbers,
    each: NDArray[np.intp],
    starts: NDArray[np.int64],
    labels: NDArray[np.intp],
) -> list[Event]:
    """One recording's events, from `each` sample's class. Windows that show one get its label."""
    if project.alarms is None:
        return []
    data, classes = project.data, project.alarms.classes
    names = dict(zip(numbers(classes), classes, strict=True))
    bounds = [0, *(np.flatnonzero(np.diff(each)) + 1).tolist(), len(each)]
    ends, within = starts + data.window, project.alarms.within_s * data.rate_hz
    events = []
    for first, end in pairwise(bounds):
        if each[first] and each[first] in names:
            events.append(Event(first, end, names[each[first]]))
            labels[_showing(events[-1], ends, data.window, within)] = each[first]
    return events


def _showing(event: Event, ends: NDArray[np.int64], window: int, within: float) -> slice:
    """Among windows that end at `ends`. Those that would be too late for an alarm are left out."""
    half = min(event.end - event.first, window) / 2
    latest = min(event.end - half + (1 - _EARLIEST) * window, event.end + within)
    stop = int(np.searchsorted(ends, latest, "right"))
    start = int(np.searchsorted(ends, event.first + half + (1 - _LATEST) * window))
    # A short `within`, or a recording that stops soon after, leaves only earlier windows.
    begun = int(np.searchsorted(ends, event.first + half))
    return slice(max(min(start, stop - _FEWEST_WINDOWS), begun), stop)


def check_alarm_classes(project: Project, numbers: Numbers, met: Sequence[str]) -> None:
    for name in project.alarms.classes if project.alarms else ():
        if numbers([name]) == [0]:
            raise NotwhoError(
                f"{project.path}: alarms.classes: {project.data.public!r} has no class {name!r}."
                f"{hint(name, tuple(filter(None, met)))}"
            )


def end_to_end(events: Sequence[Sequence[Event]], rows_before: Sequence[int]) -> tuple[Event, ...]:
    """Each recording's events, as rows of all the recordings' samples."""
    return tuple(
        Event(event.first + int(rows), event.end + int(rows), event.label)
        for found, rows in zip(events, rows_before, strict=False)
        for event in found
    )
