"""Clocks that step back. A row out of place is sorted; a clock that stays back leaves a gap."""

import re

import numpy as np

from notwho.common.errors import NotwhoError

from ..cells import as_text
from ..table import Column, Table
from .steps import GAP_STEPS, Seconds, usual_step

_AROUND = (-5, -1, 2, 6)  # rows from the last before a backward step


def find_falls(table: Table, column: Column, seconds: Seconds) -> dict[int, float]:
    """Each row from which the clock stays back, and by how much it fell."""
    known = np.flatnonzero(~np.isnan(seconds))
    times = seconds[known]
    back = np.flatnonzero(times[1:] < times[:-1])
    if not ((is_unpadded := _lacks_zeros(column, seconds)) or len(back)):
        return {}
    step, sizes = usual_step(seconds), times[back] - times[back + 1]
    # Around a stray row or packet, the clock as a whole loses no time.
    far_before, before, after, far_after = ((back + n).clip(0, len(times) - 1) for n in _AROUND)
    due = (far_after - far_before) * max(step, np.median(np.diff(times)))
    lost = due - (times[far_after] - times[far_before])
    is_stray = (times[after] > times[back]) | (times[back + 1] > times[before])
    falls = (sizes > GAP_STEPS * step) | (~is_stray & (2 * lost > sizes + step))
    if is_unpadded or len(back) > max(2, len(times) / 11):
        raise NotwhoError(
            f"{table.at(known[[*back, 0][0] + 1], column)}: the time goes back or jumps too often "
            "for it to be trusted. Pad its fractions (.020 for 20 ms), name a column of "
            "devices with read.split_by or, if rows are even and in order, set read.time = false."
        )
    if len(rows := known[back[falls] + 1]):
        table.notices.append(
            f"{table.at(rows[0], column)}: the time goes back by {sizes[falls][0]:.4g} s, which "
            f"is taken as a gap ({len(rows)} such rows)."
        )
    return dict(zip(rows.tolist(), sizes[falls].tolist(), strict=True))


def _lacks_zeros(column: Column, seconds: Seconds) -> bool:
    """`.12` is 120 ms if zeros were trimmed, 12 if none were added. The right steps are even."""
    cells = [re.search(r"(?:^|:)\d+[.,](\d+)", as_text(c)) for c in column.blocks[0][:2000]]
    digits = [fraction[1] if fraction else "0" for fraction in cells]
    if max(map(len, digits)) != 3 or any(own[0] == "0" and own[1:] for own in digits):
        return False
    shifts = np.array([int(own) / 1000 - float(f".{own}") for own in digits])
    jerks = np.abs(np.diff(seconds[: len(shifts)] + np.outer([0, 1], shifts), 2)).clip(0, 2)
    trimmed, unpadded = np.nansum(jerks, axis=1)
    return bool(trimmed > 2 * unpadded + max(0.15, usual_step(seconds[:2000]) / 2))


def in_file_order(seconds: Seconds, falls: dict[int, float]) -> Seconds:
    """What follows a fall is moved to after a gap."""
    if not falls:
        return seconds
    shifts = np.zeros_like(seconds)
    shifts[list(falls)] = 1e6 + np.array(list(falls.values()))
    return seconds + np.cumsum(shifts)


def each_time_once(seconds: Seconds, falls: dict[int, float], gap: float) -> Seconds:
    """For times that must match others: rows have none until the clock has caught up."""
    rows, reached = np.array(list(falls)), np.full_like(seconds, -np.inf)
    reached[rows] = np.fmin(seconds[rows - 1], seconds[rows - 2] + gap)  # one stamp may be wild
    return np.where(seconds > np.maximum.accumulate(reached) + 1.1 * gap, seconds, np.nan)
