"""All that reaches the host from one recording. The twin and `simulate` both give this."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..parts import Integers

Values = NDArray[np.float64]  # windows by columns, NaN where nothing was sent
Row = list[str | int]  # of a printed table


class Totals(NamedTuple):
    """The periods in which a window starts."""

    starts: Integers  # each period's first sample
    counts: Integers  # periods by classes: windows


@dataclass(frozen=True)
class Received:
    """A row's values and alarm are sent as its window ends, and totals as their period ends."""

    starts: Integers  # each window's first sample
    values: Values
    labels: NDArray[np.str_]  # what the host believes after each window
    alarms: Integers  # the class for which each window raised an alarm, or NO_ALARM
    totals: Totals = field(default=Totals(np.zeros(0, np.int64), np.zeros((0, 0), np.int64)))
